/*-------------------------------------------------------------------------
 * signing.h
 *		The server's signing key, and the notes that it signs.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_SIGNING_H
#define RELATA_LEDGER_SIGNING_H

#include "lib/merkle/note.h"

extern void relata_signing_init(void);
extern void relata_signing_start_server(void);
extern char *relata_sign_note(const char *text);
extern MerkleBytes relata_note_bytes(const char *note);
extern char *relata_note_for_client(MerkleBytes note);
extern MerkleNoteStatus relata_open_note(MerkleBytes note, MerkleBytes *text);

#endif
