package ingest

import (
	"context"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// Each batch reads, and mostly copies, the outputs that it touches. Spread over hundreds of participants, one that
// fits in memory adds little to each. So it goes on growing on disk until its own rows are the larger part of the work.
const (
	// A batch starts to grow if its outputs hold startRatio times its bytes, and ends once it has endRatio times theirs.
	startRatio, endRatio = 4, 2
	// minOldBytes are not worth a temporary file.
	minOldBytes = 32 << 20
	// maxParts bounds what a batch keeps in memory however many of its rows are on disk.
	maxParts = 24_000
	// maxRowsOfPlace bounds the keys that comparing makes for one output.
	maxRowsOfPlace = 1 << 20
)

// Growth lets batches grow on disk.
type Growth struct {
	// OldBytes is about the size of the rows that some places hold.
	OldBytes func(context.Context, []route.Place) (int64, error)
	// Until, unless it is zero, is when the batch must end.
	Until time.Time
}

// grows tells whether a batch that fills the memory takes another file.
func (how Batching) grows(ctx context.Context, b *Batch, space *rows.Space) bool {
	g := how.Growth
	if g == nil || b.parts >= maxParts || !g.Until.IsZero() && time.Now().After(g.Until) {
		return false
	}
	if b.bytes < b.goal {
		return true
	}
	places, byPlace := rows.Group(b.Parts(), func(p *rows.Part) route.Place { return p.Place })
	old, err := g.OldBytes(ctx, places)
	if err != nil { // which using the batch meets again, and reports
		return false
	}
	if b.goal == 0 && old < max(startRatio*b.bytes, minOldBytes) || hasCrowdedPlace(byPlace) {
		return false
	}
	// Other topics share the disk, so it is asked again after each step.
	b.goal = min(endRatio*old, b.bytes+min(space.RoomOnDisk(), 2*how.Bytes))
	return b.bytes < b.goal
}

func hasCrowdedPlace(byPlace map[route.Place][]*rows.Part) bool {
	for _, parts := range byPlace {
		count := 0
		for _, p := range parts {
			count += p.Rows
		}
		if count >= maxRowsOfPlace {
			return true
		}
	}
	return false
}
