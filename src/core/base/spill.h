/*-------------------------------------------------------------------------
 * spill.h
 *		Temporary files that are read and written at any offset.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_SPILL_H
#define RELATA_BASE_SPILL_H

#include "storage/buffile.h"
#include "utils/resowner.h"

extern void relata_spill_write(BufFile **file, ResourceOwner owner, off_t offset, void *bytes,
							   Size size);
extern void *relata_spill_read(BufFile *file, off_t offset, void *bytes, Size size);
extern void relata_spill_close(BufFile **file);

#endif
