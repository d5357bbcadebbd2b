package tree

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file finds out what the catalog says of an output.

// Hasher gives the catalog's hash of what is written to it.
type Hasher struct{ xxh3.Hasher }

// Hex is the hash so far.
func (h *Hasher) Hex() string {
	sum := h.Sum128().Bytes()
	return hex.EncodeToString(sum[:])
}

// hashing is what reading a file for its hash needs. It is reused, as most files are smaller than it.
type hashing struct {
	Hasher
	buffer [128 << 10]byte
}

var hashings = sync.Pool{New: func() any { return new(hashing) }}

// Hash reads to the end.
func Hash(content io.Reader) (string, error) {
	h := hashings.Get().(*hashing)
	defer hashings.Put(h)
	h.Reset()
	_, err := io.CopyBuffer(h, content, h.buffer[:])
	return h.Hex(), err
}

// Found is an output, with what its path tells.
type Found struct {
	Path target.Path
	// Match has no IDs, and the span of any time, if the template cannot tell them from the path.
	Match    route.Match
	Encoding Encoding
	Template *route.Template
}

// Scan reads an output whole for its entry. With a [CorruptError], the entry is of the rows before the fault.
func (f Found) Scan(ctx context.Context, file *Output) (entry catalog.Entry, err error) {
	entry = catalog.Entry{Path: f.Path, Size: file.Bytes().Size()}
	entry.Hash, err = Hash(file.Bytes())
	if err != nil {
		return entry, err
	}
	layout, err := file.Layout()
	if err != nil {
		return entry, err
	}
	entry.Columns = catalog.ContentID(layout.Signature())
	var cells []format.Cell
	var participants []catalog.Participant
	err = file.EachRow(ctx, func(row []byte) error {
		cells = layout.Cells(cells, row)
		entry.Rows++
		entry.Add(f.rowTime(cells))
		// The path stands in for a column that is excluded.
		project, user := f.Template.RowIDs(cells)
		participant := catalog.Participant{Project: cmp.Or(project, idInPath(f.Match.ProjectID)), User: cmp.Or(user, idInPath(f.Match.UserID))}
		if !slices.Contains(participants, participant) {
			participants = append(participants, participant)
		}
		return nil
	})
	entry.Participants = participants
	return entry, err
}

// rowTime gives the time by which a row was routed to the file.
func (f Found) rowTime(cells []format.Cell) (millis int64, known bool) {
	if f.Match.Timeless {
		return 0, false
	}
	millis, known = f.Template.RowTime(cells, f.Match.Span)
	if !known && f.Match.Span != route.Always() { // the field that routed it is excluded, and it must still be in exactly one day
		return f.Match.Span.From.UnixMilli(), true
	}
	return millis, known
}

// Matches tells whether the file has the bytes that an entry, which may be nil, says.
func (o *Output) Matches(entry *catalog.Entry) (bool, error) {
	if entry == nil || entry.Size != o.file.Size() {
		return false, nil
	}
	hash, err := Hash(o.Bytes())
	return hash == entry.Hash, err
}

// Attribute says whose the rows of a scanned entry are. Listed is the entry that the file
// does not match, or nil. Unless the file has only grown since, that is put on record as its fault.
func (o *Output) Attribute(entry, listed *catalog.Entry, coverage catalog.Coverage) (err error) {
	var known int64 // the rows at the start, of which the catalog or the ledger knows
	switch {
	case listed != nil:
		known, err = o.follow(entry, listed)
	case coverage == catalog.Unlisted:
		known = entry.Rows
	}
	if known < entry.Rows {
		entry.Foreign = append(entry.Foreign, catalog.RowRange{known, entry.Rows})
	}
	return err
}

// follow carries over what a listed entry knew, and counts the rows that are still as it says.
func (o *Output) follow(entry, listed *catalog.Entry) (known int64, _ error) {
	entry.Schemas, entry.Altered = listed.Schemas, listed.Altered
	hasGrown, err := o.hasGrownFrom(new(listed.Version()), entry.Rows)
	if err != nil || hasGrown {
		entry.Foreign = slices.Clone(listed.Foreign)
		entry.KeepFault(listed)
		return listed.Rows, err
	}
	entry.Altered = true
	isRestored, err := o.hasGrownFrom(listed.Sound, entry.Rows)
	switch {
	case isRestored:
		entry.RecordRestored(listed)
	case len(listed.Schemas) == 0 && entry.Rows > listed.Rows: // we never wrote it, and the program that did goes on
		entry.KeepFault(listed)
	default:
		entry.RecordFault(listed)
	}
	return 0, err
}

// hasGrownFrom tells whether a file with that many rows starts with a version, which may be nil.
func (o *Output) hasGrownFrom(version *catalog.Version, rows int64) (bool, error) {
	if version == nil || rows < version.Rows {
		return false, nil
	}
	start, err := Hash(io.NewSectionReader(o.Bytes(), 0, version.Size))
	return start == version.Hash || version.Size == 0, err
}
