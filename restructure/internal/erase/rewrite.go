package erase

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/scratch"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file writes a file anew that also has rows which stay.

// rewrittenInMemory is how much of a new version is kept off the temporary folder.
const rewrittenInMemory = 512 << 10

// rewrite stages a file without the erased rows. Its entry is nil if it is no output.
func (e *erasure) rewrite(ctx context.Context, change *journal.Change, s *suspect, file *tree.Output) error {
	layout, err := file.Layout()
	if err != nil {
		return err
	}
	content := scratch.New(e.Tree.TempDir, rewrittenInMemory)
	defer content.Close()
	stream, err := s.Encoding.Compression.NewWriter(content, path.Base(s.Path.Name))
	if err != nil {
		return err
	}
	columns := layout
	if s.narrows && file.Version() == s.version { // else the next plan looks at the new rows
		columns = format.Narrow(layout, e.isNamedAfterID)
	}
	writer, err := s.Encoding.Format.NewWriter(stream, columns)
	if err != nil {
		return err
	}
	old := cmp.Or(s.Entry, &catalog.Entry{})
	entry := *old
	entry.Columns = catalog.ContentID(columns.Signature())
	entry.Rows, entry.Times, entry.Foreign, entry.Sound, entry.Origins = 0, catalog.Times{}, nil, nil, outdatedOrigins(old.Origins)
	judge, owners, users := e.newRowJudge(s), map[catalog.Participant]bool{}, map[string]bool{}
	var cells []format.Cell
	var read int64
	err = file.EachRow(ctx, func(row []byte) error {
		cells = layout.Cells(cells, row)
		read++
		f := judge.judge(cells)
		if f.verdict.Goes() && (!f.isUnnamed || s.adopts) {
			return nil
		}
		owners[judge.row.Participant] = true
		for _, user := range judge.row.Users {
			users[user] = true
		}
		if millis, known := s.Template.RowTime(cells, s.Match.Span); known || !old.Timed || old.Timeless {
			entry.Add(millis, known && !s.Match.Timeless)
		} else { // the field that has its time is excluded
			entry.Merge(old.Times)
		}
		addRow(&entry, slices.ContainsFunc(old.Foreign, func(r catalog.RowRange) bool { return r[0] < read && read <= r[1] }))
		return writer.Write(row, layout)
	})
	if err := cmp.Or(err, writer.Close(), stream.Close()); err != nil {
		return err
	}
	if entry.Fault() != nil { // so that it can be selected as the lost rows would be
		entry.Merge(old.Times)
	}
	entry.Size, entry.Participants = content.Size(), e.participantsLeft(old, owners)
	entry.Mentioned = slices.DeleteFunc(slices.Clone(old.Mentioned), func(user string) bool { return !users[user] && e.isID(user) })
	err = change.Stage(s.Path, file.Version(), func(staged target.Content) (err error) {
		entry.Hash, err = tree.Hash(io.TeeReader(content.Reader(), staged))
		return err
	})
	if old.Sound != nil && old.Sound.Hash == entry.Hash && old.Lacks+read == entry.Rows { // a backup had brought the erased rows back
		entry.Accept()
	}
	if err == nil && s.Entry != nil {
		change.Catalog.Enter(entry)
	}
	return err
}

// participantsLeft takes the owners that the remaining rows show. Unless the entry lists each of those, they do not tell who is left.
func (e *erasure) participantsLeft(old *catalog.Entry, owners map[catalog.Participant]bool) []catalog.Participant {
	showAll := old.Fault() == nil
	for owner := range owners {
		showAll = showAll && slices.Contains(old.Participants, owner)
	}
	return slices.DeleteFunc(slices.Clone(old.Participants), func(p catalog.Participant) bool { return e.isGone(p) || showAll && !owners[p] })
}

// outdatedOrigins has a copy that is run again make the file anew, as it no longer has the rows that they count.
func outdatedOrigins(origins []catalog.Origin) []catalog.Origin {
	origins = slices.Clone(origins)
	for i := range origins {
		if origins[i].Version != job.DamagedVersion {
			origins[i].Version = "erased"
		}
	}
	return origins
}

func addRow(entry *catalog.Entry, foreign bool) {
	last := len(entry.Foreign) - 1
	switch {
	case !foreign:
	case last >= 0 && entry.Foreign[last][1] == entry.Rows:
		entry.Foreign[last][1]++
	default:
		entry.Foreign = append(entry.Foreign, catalog.RowRange{entry.Rows, entry.Rows + 1})
	}
	entry.Rows++
}
