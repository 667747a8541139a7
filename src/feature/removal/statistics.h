/*-------------------------------------------------------------------------
 * statistics.h
 *		Replace the planner's statistics, which hold samples of values.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_REMOVAL_STATISTICS_H
#define RELATA_REMOVAL_STATISTICS_H

#include "core/store/loss.h"

extern bool relata_statistics_clear(RelataLoss *loss);

#endif
