package restructure

import (
	"cmp"
	"context"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
)

// deduplicate keeps the last of equal rows. It skips the others in the parts, and returns those of the old file.
func (t *Topic) deduplicate(ctx context.Context, old *output, parts []*part) (dropped rowSet, err error) {
	keys := <-t.job.keyLists
	defer func() { t.job.keyLists <- keys }()
	keys.start(t.job.options.TempDir)
	defer keys.full.Close()
	keyer := format.NewKeyer(t.options.Deduplication, nil)
	oldRows := 0
	if old != nil {
		err = old.eachRow(ctx, func(row []byte) error {
			oldRows++
			return keys.add(keyer.Key(old.layout, row))
		})
	}
	rows := cursor{parts: parts}
	for err == nil && rows.next() {
		err = keys.add(keyer.Key(rows.layout, rows.row))
	}
	if err = cmp.Or(err, rows.err); err != nil {
		return dropped, err
	}

	superseded, err := keys.superseded(ctx)
	if err != nil || superseded.count == 0 {
		return dropped, err
	}
	for row := range oldRows {
		if superseded.has(row) {
			dropped.add(row)
		}
	}
	rows = cursor{parts: parts}
	for row := oldRows; rows.next(); row++ {
		if superseded.has(row) {
			rows.skipRow()
		}
	}
	return dropped, rows.err
}
