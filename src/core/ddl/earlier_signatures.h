/*-------------------------------------------------------------------------
 * earlier_signatures.h
 *		GRANT and REVOKE on a function by the signature of an earlier release.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_EARLIER_SIGNATURES_H
#define RELATA_DDL_EARLIER_SIGNATURES_H

#include "core/ddl/utility.h"

extern void relata_grant_by_earlier_signature(RelataUtility *utility);

#endif
