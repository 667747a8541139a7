/*-------------------------------------------------------------------------
 * bins.c
 *		A coarse index of a decoded column of integers.
 *
 * The values are cut into bins of about equal size, and for each cut there is the set of the
 * versions below it.  So a range rules out all but its own bins in a few operations for each
 * word, in whatever order the values lie.  The two ends of a period narrow each other, which
 * no sorted column could do.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat.h"
#include "core/segment/bins.h"

#define BINS 32 /* a power of two */
#define SAMPLES_PER_BIN 4

struct SegmentBins
{
	int nwords;
	int64 starts[BINS]; /* ascending; the first bin has whatever is below the second */

	/* For each of 0 to BINS, the set of the versions that are in earlier bins. */
	uint64 below[FLEXIBLE_ARRAY_MEMBER];
};

static int
compare_numbers(const void *a, const void *b)
{
	int64 left = *(const int64 *) a;
	int64 right = *(const int64 *) b;

	return (left > right) - (left < right);
}

static inline int
bin_of(const SegmentBins *bins, int64 number)
{
	int bin = 0;

	for (int step = BINS / 2; step > 0; step /= 2)
		bin += number >= bins->starts[bin + step] ? step : 0;
	return bin;
}

/* Index at least one number, in the current memory context. */
SegmentBins *
relata_bins_build(const int64_t *numbers, int count)
{
	int nwords = WORDS_FOR(count);
	SegmentBins *bins = palloc0(offsetof(SegmentBins, below) +
								sizeof(uint64) * nwords * (BINS + 1));
	int64 samples[BINS * SAMPLES_PER_BIN];

	for (size_t i = 0; i < lengthof(samples); i++)
		samples[i] = numbers[i * count / lengthof(samples)];
	qsort(samples, lengthof(samples), sizeof(int64), compare_numbers);
	bins->nwords = nwords;
	for (int bin = 0; bin < BINS; bin++)
		bins->starts[bin] = samples[bin * SAMPLES_PER_BIN];
	for (int i = 0; i < count; i++)
		bins->below[(bin_of(bins, numbers[i]) + 1) * nwords + i / WORD_VERSIONS] |= WORD_BIT_OF(i);
	for (int i = nwords; i < nwords * (BINS + 1); i++)
		bins->below[i] |= bins->below[i - nwords];
	return bins;
}

/* Remove from a set of versions most of those whose number is outside a range. */
void
relata_bins_narrow(const SegmentBins *bins, int64 least, int64 greatest, uint64 *words)
{
	const uint64 *too_low = bins->below + bin_of(bins, least) * bins->nwords;
	const uint64 *low_enough = bins->below + (bin_of(bins, greatest) + 1) * bins->nwords;

	for (int i = 0; i < bins->nwords; i++)
		words[i] &= low_enough[i] & ~too_low[i];
}
