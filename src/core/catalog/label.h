/*-------------------------------------------------------------------------
 * label.h
 *		A table's identity and options, kept in a security label.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_LABEL_H
#define RELATA_CATALOG_LABEL_H

#include "utils/jsonb.h"
#include "utils/snapshot.h"

#define RELATA_LABEL_PROVIDER "relata"

extern void relata_label_init(void);
extern Jsonb *relata_label_get(Oid catalog, Oid object);
extern Jsonb *relata_label_of(Oid relid);
extern char *relata_label_value(Oid relid, const char *key);
extern List *relata_labels_seen(Oid relid, Snapshot snapshot, TransactionId *writer);
extern char *relata_label_text(Jsonb *label, const char *key);
extern bool relata_label_flag(Jsonb *label, const char *key);
extern void relata_label_set_text(Oid catalog, Oid object, const char *key, const char *value);
extern void relata_label_set_flag(Oid catalog, Oid object, const char *key, bool value);
extern void relata_label_set_json(Oid catalog, Oid object, const char *key, const char *value);
extern void relata_label_reach_partitions(Oid relid);
extern void relata_label_unset(Oid catalog, Oid object, const char *key);
extern void relata_label_remove(Oid catalog, Oid object);
extern List *relata_label_relations(void);
extern List *relata_label_relations_with(const char *key);
extern void relata_labels_remove_all(void);

#endif
