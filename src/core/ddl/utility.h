/*-------------------------------------------------------------------------
 * utility.h
 *		The utility hook, and the handlers that it hands statements to.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_UTILITY_H
#define RELATA_DDL_UTILITY_H

#include "tcop/utility.h"

/* The arguments of ProcessUtility. */
typedef struct RelataUtility
{
	PlannedStmt *plan;
	const char *text;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo parameters;
	QueryEnvironment *environment;
	DestReceiver *destination;
	QueryCompletion *completion;
} RelataUtility;

extern void relata_utility_init(void);
extern void relata_utility_run(RelataUtility *utility);
extern void *relata_utility_edit(RelataUtility *utility);

/* Each of these runs its statement, with whatever must come before and after. */
extern void relata_create_table(RelataUtility *utility);
extern void relata_create_table_as(RelataUtility *utility);
extern void relata_alter_table(RelataUtility *utility);
extern void relata_rename(RelataUtility *utility);
extern void relata_set_schema(RelataUtility *utility);
extern void relata_drop(RelataUtility *utility);
extern void relata_truncate(RelataUtility *utility);

#endif
