/*-------------------------------------------------------------------------
 * statistics.h
 *		Replace the planner's statistics, which hold samples of values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_ERASURE_STATISTICS_H
#define RELATA_ERASURE_STATISTICS_H

#include "store/loss.h"

extern bool relata_statistics_clear(RelataLoss *loss);

#endif
