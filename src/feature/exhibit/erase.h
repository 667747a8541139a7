/*-------------------------------------------------------------------------
 * erase.h
 *		Erase the links of exhibits that hold traces of erased rows.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_EXHIBIT_ERASE_H
#define RELATA_EXHIBIT_ERASE_H

#include "core/store/loss.h"

extern bool relata_exhibits_clear(RelataLoss *loss);

#endif
