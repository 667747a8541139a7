/*-------------------------------------------------------------------------
 * flaw_report.h
 *		Have relata.verify() report the flaws that relata.repair() mends.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_LEDGER_FLAW_REPORT_H
#define RELATA_LEDGER_FLAW_REPORT_H

#include "feature/ledger/entries.h"
#include "feature/ledger/faults.h"

typedef struct RelataFlawReport RelataFlawReport;

extern RelataFlawReport *relata_flaw_report_begin(RelataFaults *faults);
extern bool relata_flaw_report_commit(RelataFlawReport *report, const RelataLeaf *sealed,
									  const RelataLeaf *found);
extern bool relata_flaw_report_unstamped(RelataFlawReport *report, const RelataLeaf *found);
extern void relata_flaw_report_end(RelataFlawReport *report);

#endif
