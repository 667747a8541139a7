/*-------------------------------------------------------------------------
 * spill.c
 *		Temporary files that are read and written at any offset.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "compat.h"
#include "core/base/spill.h"

static void
seek(BufFile *file, off_t offset)
{
	if (BufFileSeek(file, 0, offset, SEEK_SET) != 0)
		ereport(ERROR,
				(errcode_for_file_access(),
				 errmsg("could not seek in relata's temporary file")));
}

/*
 * Write at an offset up to the file's end.  If *file is NULL it is made, in the current memory
 * context and under "owner", which closes it after an abort.
 */
void
relata_spill_write(BufFile **file, ResourceOwner owner, off_t offset, void *bytes, Size size)
{
	if (*file == NULL)
	{
		ResourceOwner caller = CurrentResourceOwner;

		CurrentResourceOwner = owner;
		*file = BufFileCreateTemp(false);
		CurrentResourceOwner = caller;
	}
	seek(*file, offset);
	BufFileWrite(*file, bytes, size);
}

/* Read back what was written.  Returns "bytes". */
void *
relata_spill_read(BufFile *file, off_t offset, void *bytes, Size size)
{
	seek(file, offset);
	BufFileReadExact(file, bytes, size);
	return bytes;
}

/* Close the file, if one was made. */
void
relata_spill_close(BufFile **file)
{
	if (*file != NULL)
		BufFileClose(*file);
	*file = NULL;
}
