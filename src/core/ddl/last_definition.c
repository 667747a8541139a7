/*-------------------------------------------------------------------------
 * last_definition.c
 *		Keep what a table's revisions do not say of it, as it is retired.
 *
 * relata.undrop() makes the table again from this.  Anyone can read a label, so it has only what
 * anyone could read in the catalogs.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/pg_list.h"

#include "core/catalog/label.h"
#include "core/common/owner_sql.h"
#include "core/ddl/last_definition.h"

/* These are about the row "c" of pg_class. */
#define OPTIONS \
	"SELECT label::jsonb FROM pg_seclabel" \
	" WHERE (objoid, classoid, objsubid, provider) = (c.oid, c.tableoid, 0, 'relata')"

#define COLUMNS \
	"SELECT jsonb_object_agg(attname, jsonb_strip_nulls(jsonb_build_object(" \
	"  'collation', nullif(attcollation, typcollation)::regcollation::text," \
	"  'identity', nullif(attidentity::text, '')," \
	"  'sequence', (SELECT min(format('INCREMENT %%s MINVALUE %%s MAXVALUE %%s START %%s" \
	" CACHE %%s %%s', seqincrement, seqmin, seqmax, seqstart, seqcache," \
	"      CASE WHEN seqcycle THEN 'CYCLE' END))" \
	"    FROM pg_depend JOIN pg_sequence ON seqrelid = objid AND classid = c.tableoid" \
	"    WHERE (refclassid, refobjid, refobjsubid) = (c.tableoid, c.oid, attnum)))))" \
	" FROM pg_attribute JOIN pg_type t ON t.oid = atttypid" \
	" WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped"

#define KEYS \
	"SELECT format('CONSTRAINT %%I %%s', conname, pg_get_constraintdef(oid))" \
	" FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'u') ORDER BY contype, conname"

#define OWN_COLUMNS "'^(_row_id|_relata|(_relata_)?(valid|system)_(from|to))$'"

/* An index that has only relata's columns is relata's own. */
#define OTHERS \
	"SELECT format('constraint %%I on %%s: %%s', conname, conrelid::regclass," \
	"    pg_get_constraintdef(k.oid))" \
	"  FROM pg_constraint k WHERE k.oid IN (SELECT objid FROM pg_depend" \
	"    WHERE (classid, refclassid, refobjid) = (k.tableoid, c.tableoid, c.oid))" \
	"  AND contype IN ('c', 'f', 'x') AND conparentid = 0" \
	" UNION SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid" \
	"  AND NOT EXISTS (SELECT FROM pg_constraint" \
	"    WHERE (conrelid, conindid) = (c.oid, indexrelid))" \
	"  AND NOT indkey::int2[] <@ ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid" \
	"    AND attname ~ " OWN_COLUMNS \
	"    AND (" OPTIONS ") ->> 'companion' IS NULL)" \
	" UNION SELECT pg_get_triggerdef(oid) FROM pg_trigger" \
	"  WHERE tgrelid = c.oid AND NOT tgisinternal" \
	" UNION SELECT replace(pg_describe_object(classid, objid, 0), 'rule _RETURN on ', '')" \
	"  FROM pg_depend" \
	"  WHERE (refclassid, refobjid) = (c.tableoid, c.oid) AND classid = ANY (" \
	"    '{pg_policy, pg_rewrite, pg_statistic_ext, pg_publication_rel}'::regclass[])" \
	" UNION SELECT format('the expression of column %%I', attname) FROM pg_attribute" \
	"  WHERE attrelid = c.oid AND attgenerated <> '' AND attname IN ('valid_from', 'valid_to')" \
	"  AND atttypid = 'timestamptz'::regtype AND (" OPTIONS ") ->> 'companion' IS NULL" \
	" UNION SELECT 'PARTITION BY ' || pg_get_partkeydef(c.oid) WHERE relkind = 'p'" \
	" UNION SELECT format('WITH (%%s)', array_to_string(reloptions, ', '))" \
	"  WHERE reloptions IS NOT NULL" \
	" UNION SELECT 'its replica identity' WHERE relreplident <> 'd'" \
	" UNION SELECT 'its tablespace' WHERE reltablespace <> 0" \
	" UNION SELECT 'its comments' FROM pg_description" \
	"  WHERE (objoid, classoid) = (c.oid, c.tableoid) AND NOT EXISTS (SELECT FROM pg_attribute" \
	"    WHERE (attrelid, attnum) = (c.oid, objsubid) AND attname ~ " OWN_COLUMNS ")"

#define DEFINITION \
	"SELECT jsonb_build_object('options', (" OPTIONS ")," \
	" 'forces_row_security', relforcerowsecurity, 'columns', (" COLUMNS ")," \
	" 'keys', ARRAY(" KEYS ")," \
	" 'others', ARRAY(SELECT o FROM (" OTHERS ") o (o) ORDER BY o COLLATE \"C\"))" \
	" FROM pg_class c WHERE oid = %u"

/* Call this while the table still has its label. */
void
relata_definition_bequeath(Oid relid, Oid history)
{
	const char *definition = relata_owner_query(history, DEFINITION, relid);

	relata_label_set_json(RelationRelationId, history, RELATA_LAST_DEFINITION, definition);
}
