/*-------------------------------------------------------------------------
 * last_grants.c
 *		Hand a table's grants to its history, as it is retired.
 *
 * Only SELECT is handed on.  They are ordinary grants, so they are dumped, the
 * owner can revoke them, and none passes to a later role of the same name.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/label.h"
#include "catalog/owner_sql.h"
#include "catalog/tables.h"
#include "ddl/last_grants.h"

/* The roles in an ACL that may read, other than the owner, as a list for GRANT. */
#define READERS(acl) \
	"(SELECT string_agg(DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, ', ')" \
	" FROM aclexplode(" acl ") WHERE privilege_type = 'SELECT' AND grantee <> c.relowner)"

void
relata_grants_bequeath(Oid relid, Oid history)
{
	const char *name = relata_qualified_name(history);
	const char *earlier = relata_owner_query(history, "SELECT " READERS("c.relacl") " FROM pg_class c WHERE oid = %u", history);
	const char *grant;

	/* While the table lived, a grant on its history gave nothing by itself. */
	if (earlier != NULL)
		relata_owner_ddl(history, "REVOKE SELECT ON %s FROM %s CASCADE", name, earlier);
	for (int i = 0; (grant = relata_owner_query(history,
												"SELECT format('%%s ON %%s TO %%s', columns, %2$u::regclass, readers) FROM ("
												" SELECT NULL AS columns, " READERS("c.relacl") " AS readers FROM pg_class c WHERE oid = %1$u UNION ALL"
																								" SELECT '(' || string_agg(quote_ident(attname), ', ') || ')', " READERS("a.attacl") " FROM pg_class c JOIN pg_attribute a ON attrelid = c.oid WHERE c.oid = %1$u AND attnum > 0 AND NOT attisdropped GROUP BY 2"
																																													 ") grants WHERE readers IS NOT NULL ORDER BY 1 OFFSET %3$d LIMIT 1",
												relid, history, i)) != NULL;
		 i++)
		relata_owner_ddl(history, "GRANT SELECT %s", grant);
	relata_label_set_text(RelationRelationId, history, "schema", get_namespace_name(get_rel_namespace(relid)));
}
