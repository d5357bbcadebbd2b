package restructure

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
)

// comparison finds out which rows of some parts the outputs hold. Its parts have the same columns.
type comparison struct {
	parts   []*part
	keyer   *format.Keyer
	allHeld bool
	// Keys are made only if the rows were not all found as they are.
	tallies []tally
	byKey   map[format.Key]int32
	byRow   []int32
}

// tally counts equal rows.
type tally struct{ wanted, held, inThisFile, used int32 }

// compare skips the rows of doubtful files that the destination's outputs hold. It is reconciling,
// the cleaner's proof and verify. It returns the parts that may lack a row: when
// several files have equal rows and one is missing, nobody can tell whose it is.
func (t *Topic) compare(ctx context.Context, d *destination) (short []*part, _ error) {
	doubtful := slices.DeleteFunc(slices.Clone(d.parts), func(p *part) bool { return !p.file.doubtful })
	if len(doubtful) == 0 || len(d.attempts) == 0 && d.former == nil {
		return doubtful, nil
	}
	defer t.job.timed("compare", time.Now())
	keyer := format.NewKeyer(t.options.Deduplication, t.options.ExcludeFields)
	_, groups := groupParts(doubtful, func(p *part) string { return keyer.Comparable(p.layout) })
	comparisons, open := map[string]*comparison{}, len(groups)
	for columns, parts := range groups {
		comparisons[columns] = &comparison{parts: parts, keyer: keyer}
	}
	search := func(o *output) (err error) {
		c := comparisons[keyer.Comparable(o.layout)]
		if c == nil || c.allHeld {
			return nil
		}
		if c.allHeld, err = c.standInOrder(ctx, o); c.allHeld {
			open--
		} else if err == nil {
			err = c.count(ctx, o)
		}
		return err
	}
	for ; d != nil; d = d.former {
		for i := 0; i < len(d.attempts) && open > 0; i++ {
			if err := t.withOutput(ctx, d, d.attempts[i], search); err != nil {
				return nil, err
			}
		}
	}
	for _, c := range comparisons {
		short = append(short, c.conclude(t.options.Deduplication.Enable)...)
	}
	return short, nil
}

// standInOrder is the quick way: rows that we wrote ourselves are there byte for byte, in their order.
func (c *comparison) standInOrder(ctx context.Context, o *output) (bool, error) {
	checked := o.layout
	for _, p := range c.parts {
		for _, piece := range p.pieces {
			if piece.layout != checked && (piece.layout.Signature() != o.layout.Signature() || !slices.Equal(piece.layout.Columns(), o.layout.Columns())) {
				return false, nil
			}
			checked = piece.layout
		}
	}
	wanted := cursor{parts: c.parts}
	more := wanted.next()
	err := o.eachRow(ctx, func(row []byte) error {
		if more && bytes.Equal(row, wanted.row) {
			more = wanted.next()
		}
		return nil
	})
	err = cmp.Or(wanted.err, err)
	return !more && err == nil, err
}

// count adds the rows of an output to the tallies, unless it turns out to be corrupt.
func (c *comparison) count(ctx context.Context, o *output) error {
	if err := c.makeKeys(); err != nil {
		return err
	}
	var schemas []*schema
	for _, p := range c.parts {
		if !slices.ContainsFunc(schemas, func(s *schema) bool { return s.text == p.file.schema.text }) {
			schemas = append(schemas, p.file.schema)
		}
	}
	err := o.eachRow(ctx, func(row []byte) error {
		i, found := c.byKey[c.keyer.Key(o.layout, row)]
		for s := 0; !found && s < len(schemas); s++ {
			i, found = c.byKey[c.keyer.Respelled(o.layout, row, schemas[s].parsed)]
		}
		if found {
			c.tallies[i].inThisFile++
		}
		return nil
	})
	for i := range c.tallies {
		if err == nil {
			c.tallies[i].held += c.tallies[i].inThisFile
		}
		c.tallies[i].inThisFile = 0
	}
	return err
}

func (c *comparison) makeKeys() error {
	if c.byKey != nil {
		return nil
	}
	c.byKey = map[format.Key]int32{}
	wanted := cursor{parts: c.parts}
	for wanted.next() {
		key := c.keyer.Key(wanted.layout, wanted.row)
		i, known := c.byKey[key]
		if !known {
			i = int32(len(c.tallies))
			c.byKey[key], c.tallies = i, append(c.tallies, tally{})
		}
		c.tallies[i].wanted++
		c.byRow = append(c.byRow, i)
	}
	return wanted.err
}

// conclude skips as many equal rows as are held or, under deduplication, all whose key is.
func (c *comparison) conclude(deduplicated bool) (short []*part) {
	if !c.allHeld && c.byKey == nil {
		return c.parts
	}
	byRow := c.byRow
	for _, p := range c.parts {
		lacking := false
		for row := range p.rows {
			if c.allHeld {
				p.skip.add(row)
				continue
			}
			tally := &c.tallies[byRow[0]]
			if byRow = byRow[1:]; deduplicated && tally.held > 0 {
				tally.held = tally.wanted
			}
			if tally.used++; tally.used <= tally.held {
				p.skip.add(row)
			}
			lacking = lacking || tally.held < tally.wanted
		}
		if lacking {
			short = append(short, p)
		}
	}
	return short
}
