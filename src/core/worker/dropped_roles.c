/*-------------------------------------------------------------------------
 * dropped_roles.c
 *		The task that disowns the things of roles that were dropped elsewhere.
 *
 * DROP ROLE can write only to its own database.  In the others, the role's things
 * are nobody's at once, as no role has their OID.  This task records that, long
 * before the counter of OIDs can come round to it again.  Like every task, it also
 * runs after a start, which covers a request that was lost.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/common/role_ref.h"
#include "core/worker/schedule.h"

/* Roles are often dropped several in a row. */
#define DELAY_MS 10000

static long
disown(void)
{
	relata_task_begin();
	relata_role_refs_clear_dropped();
	relata_task_commit();
	return RELATA_TASK_IDLE;
}

static const RelataTask task = {.name = "owners", .run = disown};

/* Have every database run the task.  The caller holds the schedule's lock. */
void
relata_dropped_roles_request(void)
{
	int number = relata_task_number(&task);

	Assert(LWLockHeldByMeInMode(relata_schedule_lock, LW_EXCLUSIVE));
	for (int i = 0; i < relata_max_databases; i++)
	{
		DatabaseState *entry = &relata_schedule->databases[i];

		if (OidIsValid(entry->database))
			relata_schedule_at(&entry->tasks[number], relata_task_time_after(DELAY_MS));
	}
}

/* Register the task.  Called at library load. */
void
relata_dropped_roles_init(void)
{
	relata_task_register(&task);
}
