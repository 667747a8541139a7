/*-------------------------------------------------------------------------
 * object_names.c
 *		What the objects that stored values point to were called.
 *
 * A regclass, like its kin, is an OID that a restore changes, and prints as a name that a
 * rename changes.  So neither can be sealed as it is found.  A commit that stores such a value
 * adds the object's name to relata.object_names, unless that is the last name there.  The
 * value is sealed with the name as of its commit, which is final once the commit is stable.
 *
 * A dump writes the log's objects by name, as it does the values, so they still agree after
 * a restore.  A value that is changed to point elsewhere gets another name, and is found.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "core/base/scan.h"
#include "core/base/support.h"
#include "core/catalog/extension.h"
#include "core/catalog/label.h"
#include "core/catalog/mirror.h"
#include "core/catalog/tables.h"
#include "core/clock/at_stamp.h"
#include "core/provenance/object_names.h"
#include "core/value/text_settings.h"
#include "core/value/type_parts.h"

#define LOG_NAME "object_names"
#define INDEX_NAME "object_names_by_object"

enum
{
	NAME_OBJECT = 1,
	NAME_SINCE,
	NAME_NAME
};

typedef struct Noted
{
	RelataObjectRef ref; /* the hash key */
	const char *name;
	bool awaits_stamp;
	bool loaded;
} Noted;

/* The objects that this transaction has stored.  One that it rolled back does no harm. */
static HTAB *noted = NULL;

/* A subtransaction in which write_names() is known to be waiting for the stamp. */
static SubTransactionId asked_in = InvalidSubTransactionId;

/* A value of type relata.named_object. */
static Datum
pack(RelataObjectRef ref)
{
	return Int64GetDatum((int64) ((uint64) ref.type << 32 | ref.object));
}

/* The last name that the log has up to a time, or for a forward scan its first; or NULL. */
static char *
logged_name(RelataObjectRef ref, TimestampTz time, ScanDirection direction)
{
	Relation log = relata_extension_open(LOG_NAME, AccessShareLock);
	Relation index = index_open(relata_extension_relid(INDEX_NAME), AccessShareLock);
	char *name = NULL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	keys[0] = KEY_EQUAL(NAME_OBJECT, F_INT8EQ, pack(ref));
	ScanKeyInit(&keys[1], NAME_SINCE, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
				TimestampTzGetDatum(time));
	scan = systable_beginscan_ordered(log, index, SnapshotSelf, lengthof(keys), keys);
	tuple = systable_getnext_ordered(scan, direction);
	if (tuple != NULL)
		name = TextDatumGetCString(heap_getattr(tuple, NAME_NAME, RelationGetDescr(log), &isnull));
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
	table_close(log, AccessShareLock);
	return name;
}

/*
 * What the object was called at a commit.  For a commit of release 1.0 that is the first name
 * that was logged, or else the present one.  This needs relata_text_settings_pin().
 */
char *
relata_object_name_at(RelataObjectRef ref, TimestampTz time)
{
	char *name = NULL;

	if (OidIsValid(relata_extension_relid(LOG_NAME)))
	{
		name = logged_name(ref, time, BackwardScanDirection);
		if (name == NULL)
			name = logged_name(ref, DT_NOEND, ForwardScanDirection);
	}
	return name != NULL ? name : relata_object_name(ref);
}

static void
log_name(const Noted *object, TimestampTz since)
{
	Datum values[] = {pack(object->ref), TimestampTzGetDatum(since),
					  CStringGetTextDatum(object->name)};
	bool nulls[lengthof(values)] = {0};

	relata_extension_insert(LOG_NAME, values, nulls);
}

static void
write_names(TimestampTz stamp, void *argument)
{
	HASH_SEQ_STATUS status;
	const Noted *object;

	hash_seq_init(&status, noted);
	while ((object = hash_seq_search(&status)) != NULL)
	{
		const char *last;

		CHECK_FOR_INTERRUPTS();
		if (!object->awaits_stamp)
			continue;
		last = logged_name(object->ref, stamp, BackwardScanDirection);
		if (last == NULL || strcmp(last, object->name) != 0)
			log_name(object, stamp);
	}
}

static void
forget_noted(void *argument)
{
	noted = NULL;
	asked_in = InvalidSubTransactionId;
}

static Noted *
enter_object(RelataObjectRef ref)
{
	Noted *object = noted != NULL ? hash_search(noted, &ref, HASH_FIND, NULL) : NULL;
	const char *name;
	int settings;

	if (object != NULL)
		return object;
	if (noted == NULL)
	{
		MemoryContextCallback *callback =
			MemoryContextAllocZero(TopTransactionContext, sizeof(*callback));

		callback->func = forget_noted;
		MemoryContextRegisterResetCallback(TopTransactionContext, callback);
		noted = relata_hash_create("relata object names", sizeof(ref), sizeof(Noted),
								   TopTransactionContext);
	}
	settings = relata_text_settings_pin();
	name = MemoryContextStrdup(TopTransactionContext, relata_object_name(ref));
	AtEOXact_GUC(true, settings);
	object = hash_search(noted, &ref, HASH_ENTER, NULL);
	*object = (Noted){.ref = ref, .name = name};
	return object;
}

/* A RelataObjectNamer, whose result is not used. */
static char *
note_object(RelataObjectRef ref, void *loaded)
{
	Noted *object = enter_object(ref);

	if (*(bool *) loaded)
	{
		/*
		 * A restore takes no stamp.  If its dump has the log, that has earlier names, which count.
		 */
		if (!object->loaded && logged_name(ref, DT_NOEND, ForwardScanDirection) == NULL)
			log_name(object, GetCurrentTimestamp());
		object->loaded = true;
		return "";
	}
	object->awaits_stamp = true;
	if (asked_in != GetCurrentSubTransactionId() && relata_at_stamp_arguments(write_names) == NIL)
		relata_at_stamp(write_names, NULL);
	asked_in = GetCurrentSubTransactionId();
	return "";
}

static char *
note_part(Datum value, Oid type, void *loaded)
{
	return relata_object_value_print(value, type, note_object, loaded);
}

/*
 * Note the objects that a value points to, as it is stored in a relata table.  "loaded" says
 * that it was committed long ago.  A mirror gets the names from its publisher.  This leaks into
 * the current memory context.
 */
void
relata_names_note_value(Datum value, Oid type, bool loaded)
{
	if ((relata_type_traits(type) & RELATA_TYPE_NAMES) != 0 &&
		OidIsValid(relata_extension_relid(LOG_NAME)) && !relata_database_is_mirror())
		relata_value_print(value, type, RELATA_TYPE_NAMES, note_part, &loaded);
}

static bool
has_names(const FormData_pg_attribute *attr)
{
	/* What names an object is an OID, or has one inside. */
	if (attr->attisdropped || (attr->attbyval && attr->attlen != sizeof(Oid)))
		return false;
	return (relata_type_traits(attr->atttypid) & RELATA_TYPE_NAMES) != 0;
}

/* Likewise, for all values of a row. */
void
relata_names_note_row(TupleTableSlot *row, bool loaded)
{
	TupleDesc desc = row->tts_tupleDescriptor;

	for (int i = 0; i < desc->natts; i++)
		if (has_names(TupleDescAttr(desc, i)) && !slot_attisnull(row, i + 1))
			relata_names_note_value(row->tts_values[i], TupleDescAttr(desc, i)->atttypid, loaded);
}

static void
note_rows(Relation rel, bool loaded)
{
	foreach_row(rows, rel, GetLatestSnapshot())
		relata_names_note_row(rows.slot, loaded);
}

/*
 * Likewise, for all rows of a table and its partitions, or of history.  Segments hold no such
 * value.
 */
void
relata_names_note_relation(Oid relid, bool loaded)
{
	foreach_oid(leaf, relata_table_leaves(relid, AccessShareLock))
	{
		Relation rel = table_open(leaf, AccessShareLock);
		bool any = false;

		for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
			any |= has_names(TupleDescAttr(RelationGetDescr(rel), i));
		if (any)
			note_rows(rel, loaded);
		table_close(rel, AccessShareLock);
	}
}

PG_FUNCTION_INFO_V1(relata_note_stored_names);
/* For the update from release 1.0, which kept no names. */
Datum
relata_note_stored_names(PG_FUNCTION_ARGS)
{
	foreach_oid(relid, relata_label_relations())
		if (relata_relation(relid) != NULL)
			relata_names_note_relation(relid, true);
	PG_RETURN_VOID();
}

/* The text of a relata.named_object is the OID of a built-in type, a space, and the name. */
static Datum
read_named_object(const char *text)
{
	char *name;
	RelataObjectRef ref = {.type = (Oid) strtoul(text, &name, 10)};
	int settings;

	if (*name != ' ' || !relata_type_names_objects(ref.type))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("invalid input syntax for type %s: \"%s\"", "relata.named_object", text)));
	settings = relata_text_settings_pin();
	relata_object_find(name + 1, ref.type, &ref.object);
	AtEOXact_GUC(true, settings);
	return pack(ref);
}

static char *
print_named_object(uint64 packed)
{
	RelataObjectRef ref = {(Oid) (packed >> 32), (Oid) packed};
	int settings = relata_text_settings_pin();
	char *text = psprintf("%u %s", ref.type, relata_object_name(ref));

	AtEOXact_GUC(true, settings);
	return text;
}

PG_FUNCTION_INFO_V1(relata_named_object_in);
/* SQL function relata_internal.named_object_in(): input of a type. */
Datum
relata_named_object_in(PG_FUNCTION_ARGS)
{
	return read_named_object(PG_GETARG_CSTRING(0));
}

PG_FUNCTION_INFO_V1(relata_named_object_out);
/* SQL function relata_internal.named_object_out(): output of a type. */
Datum
relata_named_object_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(print_named_object((uint64) PG_GETARG_INT64(0)));
}

PG_FUNCTION_INFO_V1(relata_named_object_recv);
/*
 * SQL function relata_internal.named_object_recv(): binary input of a type.  In
 * binary, the values themselves are sent as OIDs too.
 */
Datum
relata_named_object_recv(PG_FUNCTION_ARGS)
{
	Datum packed = int8recv(fcinfo);

	if (!relata_type_names_objects((Oid) (DatumGetUInt64(packed) >> 32)))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				 errmsg("invalid type in external \"%s\" value", "relata.named_object")));
	return packed;
}
