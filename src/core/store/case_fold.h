/*-------------------------------------------------------------------------
 * case_fold.h
 *		Make texts that differ only in case equal.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_STORE_CASE_FOLD_H
#define RELATA_STORE_CASE_FOLD_H

extern char *relata_fold_case(const char *text, int length, int **offsets);

#endif
