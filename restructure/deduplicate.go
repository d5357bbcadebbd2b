package restructure

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"io"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/scratch"
)

const (
	keySize = 16
	// keysPerSweep bounds memory: a file with more rows has its keys gone through several times.
	keysPerSweep = 400_000
	keysInMemory = 2 << 20
)

// deduplicate keeps the last of equal rows. It skips the others in the parts, and returns those of the old file.
func (t *Topic) deduplicate(ctx context.Context, old *output, parts []*part) (dropped rowSet, err error) {
	t.job.cores <- struct{}{}
	defer func() { <-t.job.cores }()
	keys := scratch.New(t.job.options.TempDir, keysInMemory)
	defer keys.Close()
	keyer, buffered := format.NewKeyer(t.options.Deduplication, nil), bufio.NewWriter(keys)
	note := func(layout format.Layout, row []byte) error {
		key := keyer.Key(layout, row)
		_, err := buffered.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(buffered.AvailableBuffer(), key[0]), key[1]))
		return err
	}
	oldRows := 0
	if old != nil {
		err = old.eachRow(ctx, func(row []byte) error {
			oldRows++
			return note(old.layout, row)
		})
	}
	rows := cursor{parts: parts}
	for err == nil && rows.next() {
		err = note(rows.layout, rows.row)
	}
	if err = cmp.Or(err, rows.err, buffered.Flush()); err != nil {
		return dropped, err
	}

	superseded, err := findSuperseded(ctx, keys.Reader())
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

// findSuperseded gives the positions of the keys that occur again later.
func findSuperseded(ctx context.Context, keys *io.SectionReader) (superseded rowSet, _ error) {
	count := int(keys.Size() / keySize)
	sweeps := uint64(count/keysPerSweep + 1)
	last := make(map[format.Key]int, min(count, keysPerSweep))
	block := make([]byte, min(count, 4096)*keySize)
	for sweep := range sweeps {
		for position := 0; position < count && ctx.Err() == nil; {
			data := block[:min(len(block), (count-position)*keySize)]
			if _, err := keys.ReadAt(data, int64(position)*keySize); err != nil {
				return superseded, err
			}
			for ; len(data) > 0; data, position = data[keySize:], position+1 {
				key := format.Key{binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])}
				if key[0]>>32*sweeps>>32 != sweep { // an even share, without dividing
					continue
				}
				if earlier, seen := last[key]; seen {
					superseded.add(earlier)
				}
				last[key] = position
			}
		}
		clear(last)
	}
	return superseded, context.Cause(ctx)
}
