/*-------------------------------------------------------------------------
 * column_lists.c
 *		Keep the column lists of relata.publish() in step with their tables.
 *
 * Those lists are only there to leave relata's own columns out.  So the table is to be published
 * as one with no list would be: a new column is sent, and any can be dropped or change its type.
 * A list stays in force while the table is altered, since that may write rows.
 *
 * A list that someone has chosen must not grow.  So its publication must have the label that
 * relata.publish() gives it, and it must name all of the user's columns.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/label.h"
#include "core/catalog/tables.h"
#include "feature/replication/column_lists.h"

#define LABEL_KEY "follows_columns"

/* The user's columns that can be published, and those of "kept" that the table still has. */
static Bitmapset *
columns_to_send(Oid relid, const Bitmapset *kept)
{
	Relation rel = table_open(relid, NoLock);
	TupleDesc desc = RelationGetDescr(rel);
	Bitmapset *columns = NULL;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		if (!attr->attisdropped &&
			(bms_is_member(attr->attnum, kept) ||
			 (!attr->attgenerated &&
			  relata_column_of(desc, NameStr(attr->attname)) == RELATA_COLUMN_COUNT)))
			columns = bms_add_member(columns, attr->attnum);
	}
	table_close(rel, NoLock);
	return columns;
}

/* The list of a tuple of pg_publication_rel, or NULL. */
static Bitmapset *
listed_columns(HeapTuple entry)
{
	bool isnull;
	Datum list = SysCacheGetAttr(PUBLICATIONREL, entry, Anum_pg_publication_rel_prattrs, &isnull);

	return isnull ? NULL : pub_collist_to_bitmapset(NULL, list, NULL);
}

/* The OIDs of the table's rows in pg_publication_rel whose lists follow it. */
static List *
following_entries(Oid relid)
{
	List *entries = NIL;

	foreach_oid(publication, GetRelationPublications(relid))
	{
		HeapTuple entry = SearchSysCacheCopy2(PUBLICATIONRELMAP, ObjectIdGetDatum(relid),
											  ObjectIdGetDatum(publication));

		if (entry != NULL && listed_columns(entry) != NULL &&
			heap_attisnull(entry, Anum_pg_publication_rel_prqual, NULL) &&
			relata_label_flag(relata_label_get(PublicationRelationId, publication), LABEL_KEY) &&
			bms_is_subset(columns_to_send(relid, NULL), listed_columns(entry)))
			entries = lappend_oid(entries, ((Form_pg_publication_rel) GETSTRUCT(entry))->oid);
	}
	return entries;
}

static bool
changes_columns(const AlterTableStmt *stmt)
{
	foreach_ptr(const AlterTableCmd, command, stmt->cmds)
		if (command->subtype == AT_AddColumn || command->subtype == AT_DropColumn ||
			command->subtype == AT_AlterColumnType)
			return true;
	return false;
}

/*
 * Before an ALTER TABLE: let the lists that follow its table depend on no column.  Pass the result
 * to relata_column_lists_renew() once the statement has run.
 */
List *
relata_column_lists_loosen(AlterTableStmt *stmt)
{
	Oid relid = changes_columns(stmt) ? RangeVarGetRelid(stmt->relation, NoLock, true) : InvalidOid;
	List *entries;

	if (!OidIsValid(relid) || relata_table(relid) == NULL || GetRelationPublications(relid) == NIL)
		return NIL;
	relid = AlterTableLookupRelation(stmt, AccessExclusiveLock);
	entries = OidIsValid(relid) ? following_entries(relid) : NIL;
	foreach_oid(entry, entries)
		deleteDependencyRecordsForClass(PublicationRelRelationId, entry, RelationRelationId,
										DEPENDENCY_NORMAL);
	CommandCounterIncrement();
	return entries;
}

static void
renew(Relation catalog, HeapTuple entry)
{
	Form_pg_publication_rel form = (Form_pg_publication_rel) GETSTRUCT(entry);
	Bitmapset *columns = columns_to_send(form->prrelid, listed_columns(entry));
	int16 *attnums = palloc_array(int16, bms_num_members(columns));
	int replaced = Anum_pg_publication_rel_prattrs;
	bool isnull = columns == NULL;
	int count = 0;
	Datum list;

	for (int attnum = -1; (attnum = bms_next_member(columns, attnum)) >= 0;)
	{
		attnums[count++] = (int16) attnum;
		recordDependencyOn(&(ObjectAddress){PublicationRelRelationId, form->oid, 0},
						   &(ObjectAddress){RelationRelationId, form->prrelid, attnum},
						   DEPENDENCY_NORMAL);
	}
	list = PointerGetDatum(buildint2vector(attnums, count));
	CatalogTupleUpdate(catalog, &entry->t_self,
					   heap_modify_tuple_by_cols(entry, RelationGetDescr(catalog), 1, &replaced,
												 &list, &isnull));
	foreach_oid(member, find_all_inheritors(form->prrelid, NoLock, NULL))
		CacheInvalidateRelcacheByRelid(member);
}

/* After that ALTER TABLE: give those lists the columns that the table has now. */
void
relata_column_lists_renew(const List *entries)
{
	foreach_oid(oid, entries)
	{
		Relation catalog = table_open(PublicationRelRelationId, RowExclusiveLock);
		HeapTuple entry;

		CommandCounterIncrement();
		entry = SearchSysCacheCopy1(PUBLICATIONREL, ObjectIdGetDatum(oid));
		if (entry != NULL)
			renew(catalog, entry);
		table_close(catalog, RowExclusiveLock);
	}
}

PG_FUNCTION_INFO_V1(relata_mark_publication);
/* SQL function relata_internal.mark_publication(): have its column lists follow their tables. */
Datum
relata_mark_publication(PG_FUNCTION_ARGS)
{
	const char *name = NameStr(*PG_GETARG_NAME(0));
	Oid publication = get_publication_oid(name, false);

	if (!object_ownercheck(PublicationRelationId, publication, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_PUBLICATION, name);
	LockDatabaseObject(PublicationRelationId, publication, 0, ShareUpdateExclusiveLock);
	relata_label_set_flag(PublicationRelationId, publication, LABEL_KEY, true);
	PG_RETURN_VOID();
}
