package pages

import (
	"cmp"
	"slices"

	"catalogsync/internal/report/explain"
)

// The graph is drawn beside the list of versions, a slice to each row, so that the rows can be as high as their text needs.
// It has only the one upgrade that OLM v0 takes from each version. All that lead to one version share a lane,
// which keeps a head that skips a hundred versions to one line. Lengths are pixels.
const (
	laneWidth = 11
	// nodeY is how far a row's circle is below its top, and nodeX how far it is right of the last lane.
	nodeY, nodeX = 21, 14
	nodeRadius   = 7
	maxLanes     = 6
)

// arrow is an upgrade from one row to another.
type arrow struct {
	from, to int
	kind     explain.EdgeKind
	stuck    bool
}

// stroke is a line within one row. X is 0 at the circle, and falls to the left.
type stroke struct {
	X1, Y1, X2, Y2 int
	// ToBottom makes the line end at the row's lower edge, in place of Y2.
	ToBottom bool
	// Arrow is set if the line ends at the version that is upgraded to.
	Arrow bool
	Class string
}

func (a arrow) class() string {
	if a.stuck {
		return string(a.kind) + " stuck"
	}
	return string(a.kind)
}

// fan is the arrows that lead to one row, with the rows that they span.
type fan struct {
	to, top, bottom int
	arrows          []arrow
}

// draw gives each row its strokes, and returns the number of lanes. An upgrade for which no lane is free is told in words alone.
func draw(rows []versionRow, arrows []arrow) (lanes int) {
	fans := map[int]*fan{}
	var order []*fan
	for _, a := range arrows {
		if a.from == a.to+1 {
			rows[a.from].Strokes = append(rows[a.from].Strokes, stroke{Y1: nodeY - nodeRadius, Class: a.class()})
			rows[a.to].Strokes = append(rows[a.to].Strokes, stroke{Y1: nodeY + nodeRadius, ToBottom: true, Arrow: true, Class: a.class()})
			continue
		}
		f := fans[a.to]
		if f == nil {
			f = &fan{to: a.to, top: a.to, bottom: a.to}
			fans[a.to] = f
			order = append(order, f)
		}
		f.top, f.bottom = min(f.top, a.from), max(f.bottom, a.from)
		f.arrows = append(f.arrows, a)
	}
	// Short fans take the inner lanes, so that few lines cross.
	slices.SortStableFunc(order, func(a, b *fan) int { return cmp.Compare(a.bottom-a.top, b.bottom-b.top) })
	taken := make([][maxLanes]bool, len(rows))
	for _, f := range order {
		for lane := range maxLanes {
			if !slices.ContainsFunc(taken[f.top:f.bottom+1], func(row [maxLanes]bool) bool { return row[lane] }) {
				for row := f.top; row <= f.bottom; row++ {
					taken[row][lane] = true
				}
				f.drawIn(-nodeX-(lane+1)*laneWidth+laneWidth/2, rows)
				lanes = max(lanes, lane+1)
				break
			}
		}
	}
	return lanes
}

func (f *fan) drawIn(x int, rows []versionRow) {
	// Whether a version is stuck depends on the one that it upgrades to, so a whole fan is stuck or is not.
	shared := arrow{kind: explain.Declared, stuck: f.arrows[0].stuck}.class()
	for row := f.top; row <= f.bottom; row++ {
		line := stroke{X1: x, X2: x, ToBottom: true, Class: shared}
		switch row {
		case f.top:
			line.Y1 = nodeY
		case f.bottom:
			line.Y2, line.ToBottom = nodeY, false
		}
		rows[row].Strokes = append(rows[row].Strokes, line)
	}
	rows[f.to].Strokes = append(rows[f.to].Strokes, stroke{X1: -nodeRadius, Y1: nodeY, X2: x, Y2: nodeY, Arrow: true, Class: shared})
	for _, a := range f.arrows {
		rows[a.from].Strokes = append(rows[a.from].Strokes, stroke{X1: -nodeRadius, Y1: nodeY, X2: x, Y2: nodeY, Class: a.class()})
	}
}

// Gutter is the width of the drawing, and CircleX where the circles are in it.
func (r versionRow) Gutter() int  { return r.CircleX() + nodeRadius + 3 }
func (r versionRow) CircleX() int { return r.lanes*laneWidth + nodeX }
