/*-------------------------------------------------------------------------
 * paged.c
 *		Arrays of any size, in bounded memory.
 *
 * Each page has one frame that it can be in.  The page that must make way goes to
 * a temporary file, which lasts as long as the array's memory context.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat.h"
#include "core/base/paged.h"
#include "core/base/spill.h"

#define FEWEST_FRAMES 4
#define MOST_FRAMES (1 << 20)

typedef struct Frame
{
	int64 page;
	bool dirty;
	char bytes[BLCKSZ];
} Frame;

struct RelataPaged
{
	MemoryContext context;
	MemoryContextCallback at_reset;
	BufFile *file;
	int64 file_pages;
	int most_frames;
	List *frames; /* NULL where none has been needed */
};

static void
close_file(void *paged)
{
	relata_spill_close(&((RelataPaged *) paged)->file);
}

/*
 * Make an array of zeros in the current memory context, of which about "memory"
 * bytes stay out of a file.  It goes with that context, even after the transaction.
 */
RelataPaged *
relata_paged_create(Size memory)
{
	RelataPaged *paged = palloc0_object(RelataPaged);

	paged->context = CurrentMemoryContext;
	paged->most_frames = (int) Min(Max(memory / BLCKSZ, FEWEST_FRAMES), MOST_FRAMES);
	paged->at_reset = (MemoryContextCallback){.func = close_file, .arg = paged};
	MemoryContextRegisterResetCallback(paged->context, &paged->at_reset);
	return paged;
}

/* The file can have no gap, so pages that were skipped are written as zeros. */
static void
write_out(RelataPaged *paged, Frame *frame)
{
	static PGAlignedBlock zeros;

	if (paged->file == NULL)
		paged->file = BufFileCreateTemp(true);
	for (; paged->file_pages < frame->page; paged->file_pages++)
		relata_spill_write(&paged->file, NULL, paged->file_pages * BLCKSZ, zeros.data, BLCKSZ);
	relata_spill_write(&paged->file, NULL, frame->page * BLCKSZ, frame->bytes, BLCKSZ);
	paged->file_pages = Max(paged->file_pages, frame->page + 1);
}

static Frame *
frame_of(RelataPaged *paged, int64 page)
{
	int number = (int) (page % paged->most_frames);
	Frame *frame = number < list_length(paged->frames) ? list_nth(paged->frames, number) : NULL;
	MemoryContext caller;

	if (frame != NULL && frame->page == page)
		return frame;
	caller = MemoryContextSwitchTo(paged->context);
	while (list_length(paged->frames) <= number)
		paged->frames = lappend(paged->frames, NULL);
	if (frame == NULL)
		lfirst(list_nth_cell(paged->frames, number)) = frame = palloc_object(Frame);
	else if (frame->dirty)
		write_out(paged, frame);
	MemoryContextSwitchTo(caller);

	if (page < paged->file_pages)
		relata_spill_read(paged->file, page * BLCKSZ, frame->bytes, BLCKSZ);
	else
		memset(frame->bytes, 0, BLCKSZ);
	frame->page = page;
	frame->dirty = false;
	return frame;
}

/* Copy bytes out of the array. */
void
relata_paged_read(RelataPaged *paged, int64 offset, void *bytes, Size size)
{
	for (Size done = 0, step; done < size; done += step, offset += (int64) step)
	{
		step = Min(size - done, (Size) (BLCKSZ - offset % BLCKSZ));
		memcpy((char *) bytes + done, frame_of(paged, offset / BLCKSZ)->bytes + offset % BLCKSZ,
			   step);
	}
}

/* Copy bytes into the array. */
void
relata_paged_write(RelataPaged *paged, int64 offset, const void *bytes, Size size)
{
	for (Size done = 0, step; done < size; done += step, offset += (int64) step)
	{
		Frame *frame = frame_of(paged, offset / BLCKSZ);

		step = Min(size - done, (Size) (BLCKSZ - offset % BLCKSZ));
		memcpy(frame->bytes + offset % BLCKSZ, (const char *) bytes + done, step);
		frame->dirty = true;
	}
}
