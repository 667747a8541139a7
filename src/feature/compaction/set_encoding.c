/*-------------------------------------------------------------------------
 * set_encoding.c
 *		relata.set_encoding(): a column's encoding and collation descriptor.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "core/catalog/tables.h"
#include "core/clock/event_log.h"
#include "core/ddl/adopt.h"
#include "core/segment/value.h"
#include "core/table/column_map.h"
#include "core/table/revision.h"
#include "feature/compaction/collation.h"

static bool
is_text(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
}

/* NULL if the encoding suits the type; otherwise what it is for. */
static const char *
meant_for(CodecId id, Oid type)
{
	SegmentType stored = relata_segment_type(type);

	switch (id)
	{
		case CODEC_BITPACKED:
		case CODEC_DELTA:
			return stored.form == FORM_INTEGER || type == NUMERICOID ?
					   NULL :
					   "numbers, booleans, dates and times";
		case CODEC_FSST:
			return stored.form >= FORM_TEXT && type != NUMERICOID ?
					   NULL :
					   "text, bytea, and other types that are kept as text";
		case CODEC_COMP3:
		case CODEC_ZONED:
		case CODEC_COMP:
			return type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ?
					   NULL :
					   "smallint, integer, bigint and numeric";
		case CODEC_IBM_HFP:
			return stored.key == KEY_FLOAT ? NULL : "real and double precision";
		case CODEC_EBCDIC:
			return is_text(type) ? NULL : "text, varchar and char";
		default:
			return stored.form != FORM_NONE ? NULL : "the types that a segment can hold";
	}
}

static void
refuse_type(const char *kind, const char *name, Oid type, const char *suitable)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("%s \"%s\" does not suit type %s", kind, name, format_type_be(type)),
			 errhint("It is for %s.", suitable)));
}

/* These give NULL for the default, so that going back to it restores the fingerprint. */
static const char *
checked_encoding(const char *name, Oid type)
{
	CodecId id = codec_named(name);

	if (strcmp(name, "auto") == 0)
		return NULL;
	if (id == CODEC_ID_COUNT)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("unknown encoding \"%s\"", name),
				 errhint("The encodings are auto, plain, bitpacked, delta, rle, dictionary, fsst, "
						 "comp3, zoned, comp, ibm_hfp and ebcdic.")));
	if (meant_for(id, type) != NULL)
		refuse_type("encoding", name, type, meant_for(id, type));
	return name;
}

static const char *
checked_collation(const char *name, Oid type)
{
	relata_collation_require_known(name);
	if (strcmp(name, "none") == 0)
		return NULL;
	if (!is_text(type))
		refuse_type("collation descriptor", name, type, "text, varchar and char");
	return name;
}

PG_FUNCTION_INFO_V1(relata_set_encoding);
/*
 * SQL function relata.set_encoding(): choose how segments store a column, and
 * declare its sort order.  A descriptor that is NULL stays as it is.
 */
Datum
relata_set_encoding(PG_FUNCTION_ARGS)
{
	Oid relid = PG_ARGISNULL(0) ? InvalidOid : PG_GETARG_OID(0);
	const char *name = PG_ARGISNULL(1) ? "" : NameStr(*PG_GETARG_NAME(1));
	RelataMappedColumn *column;
	RelataTable table;
	List *map;
	Oid type;

	relata_lock_as_owner(relid);
	table = *relata_table_required(relid);
	relata_table_require_history(&table);
	map = relata_column_map_read(table.history);
	column = relata_column_map_find(map, name);
	if (column == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("table \"%s\" has no column \"%s\" of your own", get_rel_name(relid), name),
				 errhint("The encodings of relata's columns cannot be set.")));
	type = getBaseType(get_atttype(relid, get_attnum(relid, name)));
	if (!PG_ARGISNULL(2))
		column->encoding = checked_encoding(text_to_cstring(PG_GETARG_TEXT_PP(2)), type);
	if (!PG_ARGISNULL(3))
		column->collation = checked_collation(text_to_cstring(PG_GETARG_TEXT_PP(3)), type);
	relata_column_map_write(table.history, map);
	CacheInvalidateRelcacheByRelid(table.history);
	relata_revision_note(relid);
	relata_event(table.id, relid, "alter",
				 psprintf("column %s has encoding %s and collation descriptor %s",
						  quote_identifier(name),
						  column->encoding != NULL ? column->encoding : "auto",
						  column->collation != NULL ? column->collation : "none"));
	PG_RETURN_VOID();
}
