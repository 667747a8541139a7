/*-------------------------------------------------------------------------
 * plot.h
 *		Versions as rectangles, and the two ways to draw them.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_PERIODS_PLOT_H
#define RELATA_PERIODS_PLOT_H

#include "lib/stringinfo.h"

/*
 * Its distinct times, in order.  They are drawn evenly spaced, since commits may be microseconds or
 * years apart.
 */
typedef struct PlotAxis
{
	int count;
	char **labels;
} PlotAxis;

/* Its edges are indexes into the axes. */
typedef struct PlotBox
{
	int left;
	int right;
	int bottom;
	int top;
	bool deleted;
	char name[3];
	char *values;
} PlotBox;

typedef struct Plot
{
	PlotAxis valid;
	PlotAxis system;
	int count;
	PlotBox *boxes;
} Plot;

extern void relata_plot_text(const Plot *plot, StringInfo out);
extern void relata_plot_svg(const Plot *plot, StringInfo out);

#endif
