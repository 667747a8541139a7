/*-------------------------------------------------------------------------
 * dialect_rows.c
 *		Collect a statement's rows as jsonb objects.
 *
 * Rows go one at a time into a tuplestore, which spills past work_mem.
 *
 * to_jsonb() calls any cast to json that the owner of a type has made, which the
 * statement by itself would not.  A column that could reach the cast of another
 * role is given as in the change feed, where no cast runs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"

#include "core/base/call.h"
#include "core/base/scan.h"
#include "core/catalog/extension.h"
#include "core/query/dialect_rows.h"

typedef struct JsonbReceiver
{
	DestReceiver receiver;
	ReturnSetInfo *result;
	MemoryContext context;
	MemoryContext row_context;
	FmgrInfo to_jsonb;
	TupleDesc row_type;
	FmgrInfo **as_json; /* by column: what converts it ahead of to_jsonb(), or NULL */
} JsonbReceiver;

/* Set up calls of a polymorphic function, which learns its argument's type from fn_expr. */
static void
prepare_conversion(FmgrInfo *call, Oid function, Oid type)
{
	List *arguments = list_make1(makeNullConst(type, -1, InvalidOid));

	fmgr_info(function, call);
	fmgr_info_set_expr((Node *) makeFuncExpr(function, JSONBOID, arguments, InvalidOid, InvalidOid,
											 COERCE_EXPLICIT_CALL),
					   call);
}

/* The types whose cast to json was chosen or written by a role that cannot act as the user. */
static List *
types_with_foreign_casts(void)
{
	List *types = NIL;

	foreach_catalog_tuple(scan, CastRelationId, InvalidOid, NULL, 0, NULL)
	{
		Form_pg_cast cast = scan->form;
		Oid chooser;
		Oid writer;

		if (cast->casttarget != JSONOID || !OidIsValid(cast->castfunc))
			continue;
		chooser = GetSysCacheOid1(TYPEOID, Anum_pg_type_typowner, cast->castsource);
		writer = GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner, cast->castfunc);
		if (!has_privs_of_role(chooser, GetUserId()) || !has_privs_of_role(writer, GetUserId()))
			types = lappend_oid(types, cast->castsource);
	}
	return types;
}

/* Could a value of the type hold a value of one of these? */
static bool
may_hold(Oid type, const List *types)
{
	TupleDesc fields;
	bool found = false;

	check_stack_depth();
	type = getBaseType(type);
	if (type == RECORDOID || list_member_oid(types, type))
		return true;
	if (OidIsValid(get_element_type(type)))
		return may_hold(get_element_type(type), types);
	if (!type_is_rowtype(type))
		return false;
	fields = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < fields->natts && !found; i++)
		found = !TupleDescAttr(fields, i)->attisdropped &&
				may_hold(TupleDescAttr(fields, i)->atttypid, types);
	return found;
}

static void
avoid_foreign_casts(JsonbReceiver *self)
{
	TupleDesc desc = self->row_type;
	List *types = NIL;
	bool looked = false;

	self->as_json = palloc0_array(FmgrInfo *, desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		Oid type = TupleDescAttr(desc, i)->atttypid;

		if (type < FirstNormalObjectId && type != RECORDOID && type != RECORDARRAYOID)
			continue;
		if (!looked)
			types = types_with_foreign_casts();
		looked = true;
		if (types == NIL || !may_hold(type, types))
			continue;
		self->as_json[i] = palloc_object(FmgrInfo);
		prepare_conversion(self->as_json[i],
						   relata_extension_function("as_json", 1, (Oid[]){ANYELEMENTOID}), type);
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NameStr(TupleDescAttr(desc, i)->attname),
						   JSONBOID, -1, 0);
	}
}

static bool
has_column(TupleDesc columns, int count, const char *name)
{
	for (int i = 0; i < count; i++)
	{
		if (strcmp(NameStr(TupleDescAttr(columns, i)->attname), name) == 0)
			return true;
	}
	return false;
}

/* An object keeps one value a key, so a second "id" becomes "id_2". */
static void
make_names_distinct(TupleDesc columns)
{
	for (int i = 1; i < columns->natts; i++)
	{
		Name name = &TupleDescAttr(columns, i)->attname;
		int kept = pg_mbcliplen(NameStr(*name), (int) strlen(NameStr(*name)),
								NAMEDATALEN - sizeof("_1664"));
		char candidate[NAMEDATALEN];
		int number = 1;

		if (!has_column(columns, i, NameStr(*name)))
			continue;
		do
		{
			CHECK_FOR_INTERRUPTS();
			snprintf(candidate, sizeof(candidate), "%.*s_%d", kept, NameStr(*name), ++number);
		} while (has_column(columns, columns->natts, candidate));
		namestrcpy(name, candidate);
	}
}

static void
start_rows(DestReceiver *receiver, int operation, TupleDesc columns)
{
	JsonbReceiver *self = (JsonbReceiver *) receiver;
	MemoryContext caller = MemoryContextSwitchTo(self->context);

	self->row_type = CreateTupleDescCopy(columns);
	self->row_type->tdtypeid = RECORDOID;
	self->row_type->tdtypmod = -1;
	make_names_distinct(self->row_type);
	avoid_foreign_casts(self);
	BlessTupleDesc(self->row_type);
	MemoryContextSwitchTo(caller);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *receiver)
{
	JsonbReceiver *self = (JsonbReceiver *) receiver;
	MemoryContext caller;
	Datum *values;
	Datum object;

	slot_getallattrs(slot);
	caller = MemoryContextSwitchTo(self->row_context);
	values = palloc_array(Datum, self->row_type->natts);
	for (int i = 0; i < self->row_type->natts; i++)
	{
		values[i] = slot->tts_values[i];
		if (self->as_json[i] != NULL && !slot->tts_isnull[i])
			values[i] = FunctionCall1(self->as_json[i], values[i]);
	}
	object =
		FunctionCall1(&self->to_jsonb,
					  HeapTupleGetDatum(heap_form_tuple(self->row_type, values, slot->tts_isnull)));
	relata_return_row(self->result, &object, NULL);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->row_context);
	return true;
}

static void
do_nothing(DestReceiver *receiver)
{
}

/*
 * Make a DestReceiver that stores each row as one jsonb object in a function's
 * result.  The caller has set that up with InitMaterializedSRF().
 */
DestReceiver *
relata_jsonb_receiver(ReturnSetInfo *result)
{
	JsonbReceiver *self = palloc0_object(JsonbReceiver);

	self->receiver = (DestReceiver){receive_row, start_rows, do_nothing, do_nothing,
									DestTuplestore};
	self->result = result;
	self->context = CurrentMemoryContext;
	self->row_context = AllocSetContextCreate(CurrentMemoryContext, "relata.query row",
											  ALLOCSET_DEFAULT_SIZES);
	prepare_conversion(&self->to_jsonb, F_TO_JSONB, RECORDOID);
	return &self->receiver;
}
