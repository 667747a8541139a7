/*-------------------------------------------------------------------------
 * label.c
 *		A table's identity and options, kept in a security label.
 *
 * A label is part of the schema: pg_dump writes it even without data, it
 * follows a rename, and it goes with a drop.  Rows in a table of our own would
 * do none of that.  doc/formats/catalog.md lists the keys.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/loading.h"

#define LABEL_FORMAT "1"

static Jsonb *
parse_label(const char *text)
{
	Jsonb *label = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
	const char *format = JB_ROOT_IS_OBJECT(label) ? relata_label_text(label, "format") : NULL;

	if (format == NULL || strcmp(format, LABEL_FORMAT) != 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("relata label has an unknown format"),
				 errhint("Install the release of relata that wrote it, or a later one.")));
	return label;
}

/*
 * Label provider callback: allow only a restore to set a relata label.
 *
 * SECURITY LABEL is how a restore gives a table its identity.  Anyone else
 * could use it to claim another table's history.
 */
static void
check_relabel(const ObjectAddress *object, const char *text)
{
	if (superuser() && object->classId == RelationRelationId && relata_extension() != NULL)
		relata_loading_close_database();
	if (!superuser() && !(relata_owner_may_restore() && text != NULL &&
						  GetSecurityLabel(object, RELATA_LABEL_PROVIDER) == NULL))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("must be superuser to set a relata label"),
				 errhint("Use relata.configure() to change a table's options. Restore a dump as a "
						 "superuser, or into a new database as its owner.")));
	if (text != NULL)
		parse_label(text);
	if (object->classId != RelationRelationId)
		return;
	CacheInvalidateRelcacheByRelid(object->objectId);
	if (text != NULL && relata_extension() &&
		GetSecurityLabel(object, RELATA_LABEL_PROVIDER) == NULL)
		relata_loading_begin(object->objectId);
}

/* Register relata as a provider of security labels.  Called at library load. */
void
relata_label_init(void)
{
	register_label_provider(RELATA_LABEL_PROVIDER, check_relabel);
}

/* Read an object's relata label from the catalog, or return NULL if it has none. */
Jsonb *
relata_label_get(Oid catalog, Oid object)
{
	ObjectAddress address = {catalog, object, 0};
	char *text = GetSecurityLabel(&address, RELATA_LABEL_PROVIDER);

	return text ? parse_label(text) : NULL;
}

/* The same for a relation. */
Jsonb *
relata_label_of(Oid relid)
{
	return relata_label_get(RelationRelationId, relid);
}

/* The value of a key in a relation's label, as text; NULL if the key or the label is absent. */
char *
relata_label_value(Oid relid, const char *key)
{
	return relata_label_text(relata_label_of(relid), key);
}

/*
 * A relation's labels, as a snapshot sees them; NULL is the catalog's own.  An old one sees two
 * if this transaction has replaced another's.  *writer, if wanted, is the xid of the last.
 */
List *
relata_labels_seen(Oid relid, Snapshot snapshot, TransactionId *writer)
{
	List *labels = NIL;

	foreach_catalog_tuple(scan, SecLabelRelationId, SecLabelObjectIndexId, snapshot,
						  KEYS(KEY_OID(Anum_pg_seclabel_objoid, relid),
							   KEY_OID(Anum_pg_seclabel_classoid, RelationRelationId),
							   KEY_INT4(Anum_pg_seclabel_objsubid, 0),
							   KEY_TEXT(Anum_pg_seclabel_provider, RELATA_LABEL_PROVIDER)))
	{
		labels = lappend(labels, parse_label(TextDatumGetCString(
									 relata_scan_value(scan, Anum_pg_seclabel_label))));
		if (writer != NULL)
			*writer = HeapTupleHeaderGetXmin(scan->tuple->t_data);
	}
	return labels;
}

/* The value of a key as text, or NULL if the key or the label is absent. */
char *
relata_label_text(Jsonb *label, const char *key)
{
	JsonbValue *value =
		label ? getKeyJsonValueFromContainer(&label->root, key, (int) strlen(key), NULL) : NULL;

	if (value == NULL || value->type == jbvNull)
		return NULL;
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
}

/* Return a Boolean key of a label.  A missing key counts as false. */
bool
relata_label_flag(Jsonb *label, const char *key)
{
	const char *text = relata_label_text(label, key);

	return text != NULL && strcmp(text, "true") == 0;
}

static void
store_label(Oid catalog, Oid object, const char *text)
{
	ObjectAddress address = {catalog, object, 0};

	SetSecurityLabel(&address, RELATA_LABEL_PROVIDER, text);
	if (catalog == RelationRelationId)
		CacheInvalidateRelcacheByRelid(object);
	CommandCounterIncrement();
}

/* Call this when a root's options have changed.  A cached plan may name only a partition. */
void
relata_label_reach_partitions(Oid relid)
{
	foreach_oid(member, find_all_inheritors(relid, NoLock, NULL))
		CacheInvalidateRelcacheByRelid(member);

	/* Only a command that has written takes in its messages, and a savepoint must find none. */
	GetCurrentCommandId(true);
	CommandCounterIncrement();
}

static void
set_key(Oid catalog, Oid object, const char *key, JsonbValue *value)
{
	Jsonb *label = relata_label_get(catalog, object);
	JsonbParseState *state = NULL;
	JsonbValue name = {.type = jbvString,
					   .val.string = {.len = (int) strlen(key), .val = pstrdup(key)}};
	Jsonb *change;

	if (catalog == RelationRelationId)
		relata_loading_close_database();
	pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
	pushJsonbValue(&state, WJB_KEY, &name);
	pushJsonbValue(&state, WJB_VALUE, value);
	change = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
	if (label == NULL)
		label = parse_label("{\"format\": " LABEL_FORMAT "}");
	label = DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(label), JsonbPGetDatum(change)));
	store_label(catalog, object, JsonbToCString(NULL, &label->root, 0));
}

/*
 * Set a key in an object's label to a string, or to null if "value" is NULL.
 * The caller's lock on the object must keep out other changes of the label.
 */
void
relata_label_set_text(Oid catalog, Oid object, const char *key, const char *value)
{
	JsonbValue json = {.type = jbvNull};

	if (value != NULL)
		json = (JsonbValue){.type = jbvString,
							.val.string = {.len = (int) strlen(value), .val = pstrdup(value)}};
	set_key(catalog, object, key, &json);
}

/* Take a key out of an object's label, if it has that. */
void
relata_label_unset(Oid catalog, Oid object, const char *key)
{
	Jsonb *label = DatumGetJsonbP(DirectFunctionCall2(
		jsonb_delete, JsonbPGetDatum(relata_label_get(catalog, object)), CStringGetTextDatum(key)));

	store_label(catalog, object, JsonbToCString(NULL, &label->root, 0));
}

/* Set a Boolean key in an object's label.  The caller has checked ownership. */
void
relata_label_set_flag(Oid catalog, Oid object, const char *key, bool value)
{
	JsonbValue json = {.type = jbvBool, .val.boolean = value};

	set_key(catalog, object, key, &json);
}

/* Set a key in an object's label to a value given as JSON text.  Checks no privileges. */
void
relata_label_set_json(Oid catalog, Oid object, const char *key, const char *value)
{
	JsonbValue json;

	JsonbToJsonbValue(DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(value))), &json);
	set_key(catalog, object, key, &json);
}

/* Remove an object's relata label altogether.  Checks no privileges. */
void
relata_label_remove(Oid catalog, Oid object)
{
	store_label(catalog, object, NULL);
}

static List *
labelled(Oid catalog)
{
	List *objects = NIL;

	foreach_catalog_tuple(scan, SecLabelRelationId, InvalidOid, NULL,
						  KEYS(KEY_OID(Anum_pg_seclabel_classoid, catalog),
							   KEY_TEXT(Anum_pg_seclabel_provider, RELATA_LABEL_PROVIDER)))
		objects = lappend_oid(objects, ((FormData_pg_seclabel *) scan->form)->objoid);
	return objects;
}

/* The OIDs of all relations with a label: relata tables and their history. */
List *
relata_label_relations(void)
{
	return labelled(RelationRelationId);
}

/* Those whose label may have this key.  Few do, so this parses none. */
List *
relata_label_relations_with(const char *key)
{
	const char *quoted = psprintf("\"%s\"", key);
	List *relids = NIL;

	foreach_catalog_tuple(scan, SecLabelRelationId, InvalidOid, NULL,
						  KEYS(KEY_OID(Anum_pg_seclabel_classoid, RelationRelationId),
							   KEY_TEXT(Anum_pg_seclabel_provider, RELATA_LABEL_PROVIDER)))
	{
		char *label = TextDatumGetCString(relata_scan_value(scan, Anum_pg_seclabel_label));

		if (strstr(label, quoted) != NULL)
			relids = lappend_oid(relids, ((FormData_pg_seclabel *) scan->form)->objoid);
		pfree(label);
	}
	return relids;
}

/*
 * Remove every relata label in the database, as the extension is dropped.
 *
 * Labels depend on nothing, so schemas and partitioned tables would keep theirs when the extension
 * goes.
 */
void
relata_labels_remove_all(void)
{
	const Oid catalogs[] = {RelationRelationId, NamespaceRelationId, PublicationRelationId};

	for (size_t i = 0; i < lengthof(catalogs); i++)
		foreach_oid(object, labelled(catalogs[i]))
			relata_label_remove(catalogs[i], object);
}
