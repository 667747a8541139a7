/*-------------------------------------------------------------------------
 * privileges.c
 *		Who may see provenance.
 *
 * A reason can say as much as a column, so provenance counts as one: "_relata".
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "core/catalog/privileges.h"
#include "core/catalog/tables.h"
#include "feature/lineage/privileges.h"

/* May the role see the provenance of a relata table or a history relation? */
bool
relata_may_see_provenance(Oid relid, Oid role)
{
	return relata_may_read_own_column(relid, RELATA_TAG, role);
}

/* Raise the error that the user may not see this table's provenance. */
void
relata_refuse_provenance(Oid relid)
{
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("permission denied for provenance of table %s", get_rel_name(relid)),
					errhint("It needs SELECT on the table%s, or a view that has "
							"relata.provenance() in its select list.",
							relata_relation(relid)->has_companion ? "" :
																	" or on its column "
																	"\"_relata\"")));
}
