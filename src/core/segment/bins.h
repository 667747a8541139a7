/*-------------------------------------------------------------------------
 * bins.h
 *		A coarse index of a decoded column of integers.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_SEGMENT_BINS_H
#define RELATA_SEGMENT_BINS_H

/* A set of a segment's versions is an array of words, with a bit for each version. */
#define WORD_VERSIONS 64
#define WORDS_FOR(versions) (((versions) + WORD_VERSIONS - 1) / WORD_VERSIONS)
#define WORD_BIT_OF(index) (UINT64CONST(1) << (index) % WORD_VERSIONS)

typedef struct SegmentBins SegmentBins;

extern SegmentBins *relata_bins_build(const int64_t *numbers, int count);
extern void relata_bins_narrow(const SegmentBins *bins, int64 least, int64 greatest, uint64 *words);

#endif
