/*-------------------------------------------------------------------------
 * valid.c
 *		Installs the hooks of this layer.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "valid/foreign_key.h"
#include "valid/portion.h"
#include "valid/valid.h"

void
relata_valid_init(void)
{
	relata_portion_plan_init();
	relata_ended_scan_init();
	relata_portion_node_init();
	relata_portion_start_init();
	relata_foreign_key_cache_init();
	relata_foreign_key_alter_init();
	relata_foreign_key_guard_init();
}
