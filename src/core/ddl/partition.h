/*-------------------------------------------------------------------------
 * partition.h
 *		ATTACH and DETACH PARTITION.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_DDL_PARTITION_H
#define RELATA_DDL_PARTITION_H

#include "core/ddl/utility.h"

/* Each returns false, having done nothing, if relata is not involved. */
extern bool relata_attach_partition(RelataUtility *utility, Oid parent,
									const PartitionCmd *command);
extern bool relata_detach_partition(RelataUtility *utility, Oid parent,
									const PartitionCmd *command);

#endif
