/*-------------------------------------------------------------------------
 * case_fold.h
 *		Make texts that differ only in case equal.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_CASE_FOLD_H
#define RELATA_VALUE_CASE_FOLD_H

extern char *relata_fold_case(const char *text, int length, int **offsets);

#endif
