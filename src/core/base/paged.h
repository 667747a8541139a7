/*-------------------------------------------------------------------------
 * paged.h
 *		Arrays of any size, in bounded memory.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_BASE_PAGED_H
#define RELATA_BASE_PAGED_H

typedef struct RelataPaged RelataPaged;

extern RelataPaged *relata_paged_create(Size memory);
extern void relata_paged_read(RelataPaged *paged, int64 offset, void *bytes, Size size);
extern void relata_paged_write(RelataPaged *paged, int64 offset, const void *bytes, Size size);

/* For an array whose elements have the type that "element" points to. */
#define relata_paged_get(paged, index, element) \
	relata_paged_read(paged, (int64) sizeof(*(element)) * (index), element, sizeof(*(element)))
#define relata_paged_set(paged, index, element) \
	relata_paged_write(paged, (int64) sizeof(*(element)) * (index), element, sizeof(*(element)))

#endif
