/*-------------------------------------------------------------------------
 * ended_scan.h
 *		Read a version in history as a row of its table.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALID_ENDED_SCAN_H
#define RELATA_VALID_ENDED_SCAN_H

#include "access/attmap.h"

extern AttrMap *relata_columns_by_name(TupleDesc from, TupleDesc to);

#endif
