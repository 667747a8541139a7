/*-------------------------------------------------------------------------
 * audit_ddl.h
 *		Tell the audit log what a statement did to a table's definition or privileges.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_AUDIT_DDL_H
#define RELATA_DDL_AUDIT_DDL_H

#include "core/ddl/utility.h"

extern char *relata_ddl_detail(const RelataUtility *utility);
extern List *relata_audit_ddl_begin(const Node *stmt);
extern void relata_audit_ddl_finish(const List *watched, const RelataUtility *utility);
extern void relata_audit_policy_drop(Oid policy);

#endif
