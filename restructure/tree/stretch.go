package tree

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// This file puts outputs in order, and finds the rows that several of them hold.

// Stretch is the outputs of one user's folder whose times overlap. No other file repeats a row of theirs.
type Stretch struct {
	Files []*File
	// Batch never falls. By user and then by time, a row follows all rows of earlier batches.
	Batch int
}

// Units yields the files one by one, but together those that may repeat each other.
func (s Stretch) Units(yield func([]*File) bool) {
	// All are sorted out first, since a file that was yielded may be read meanwhile.
	var repeating, alone []*File
	for _, file := range s.Files {
		if file.mayRepeat {
			repeating = append(repeating, file)
		} else {
			alone = append(alone, file)
		}
	}
	if len(repeating) > 0 && !yield(repeating) {
		return
	}
	for _, file := range alone {
		if !yield([]*File{file}) {
			return
		}
	}
}

// timeOrder puts the files without a time last.
func timeOrder(match route.Match) route.Span {
	if match.Timeless {
		end := route.Always().Until
		return route.Span{From: end, Until: end}
	}
	return match.Span
}

func compareLocated(a, b *located) int {
	if a.Series != b.Series {
		return strings.Compare(a.Series, b.Series)
	}
	return timeOrder(a.Match).From.Compare(timeOrder(b.Match).From)
}

// Stretches yields the [Topic.Files] of a listing, as often as it is called.
func (t *Topic) Stretches(ctx context.Context) iter.Seq2[Stretch, error] {
	return func(yield func(Stretch, error) bool) {
		if !t.survey.IsListed {
			yield(Stretch{}, errors.New("only a survey that has listed the tree gives stretches"))
			return
		}
		var open stretcher
		batch := 0
		for file, err := range t.Files(ctx) {
			if err := cmp.Or(err, context.Cause(ctx)); err != nil {
				yield(Stretch{}, err)
				return
			}
			ended := open.add(file)
			if ended != nil && !yield(Stretch{ended, batch}, nil) {
				return
			}
			if ended != nil && t.follows(ended[0], file) {
				batch++
			}
		}
		if last := open.end(); last != nil {
			yield(Stretch{last, batch}, nil)
		}
	}
}

// follows tells that the rows from one stretch on follow those up to the one before it.
func (t *Topic) follows(before, next *File) bool {
	switch {
	case len(t.survey.picker.Users) == 1 && len(t.series) == 1:
		return true
	case t.sharedFolders[""] || next.series == "":
		return false
	}
	return before.series != next.series || !t.sharedFolders[next.series]
}

// stretcher cuts files that are in order into stretches.
type stretcher struct {
	files []*File
	until time.Time
}

// add gives the stretch that has ended before the file, if one has.
func (s *stretcher) add(file *File) (ended []*File) {
	span := timeOrder(file.Match)
	if len(s.files) > 0 {
		last := s.files[len(s.files)-1]
		overlaps := span.From.Before(s.until) || file.Match.Timeless && last.Match.Timeless
		if !overlaps || last.series != file.series || last.topic != file.topic {
			ended = s.end()
		}
	}
	if len(s.files) == 0 || span.Until.After(s.until) {
		s.until = span.Until
	}
	s.files = append(s.files, file)
	return ended
}

func (s *stretcher) end() []*File {
	files := s.files
	s.files = nil
	if len(files) > 1 {
		slices.SortFunc(files, compareWithinStretch)
		markRepeats(files)
	}
	return files
}

// compareWithinStretch puts first the form that tells most of a row: the one with the fewest exclusions, and not CSV, which has no types.
func compareWithinStretch(a, b *File) int {
	excluded := func(f *File) int { return len(f.topic.shapeOf(f.Entry).ExcludeFields) }
	return cmp.Or(
		timeOrder(a.Match).From.Compare(timeOrder(b.Match).From), cmp.Compare(a.Match.Stem, b.Match.Stem), excluded(a)-excluded(b),
		cmp.Compare(b.Match.Extension, a.Match.Extension), a.Match.Attempt-b.Match.Attempt, catalog.ComparePaths(a.Path, b.Path))
}

// form is the same for outputs that cannot hold the same record.
type form struct {
	extension, bucket, paths, excluded string
	// unexpected names a file that may be a copy of any other.
	unexpected string
}

func formOf(file *File) form {
	f := form{extension: file.Match.Extension, bucket: file.Path.Bucket, excluded: strings.Join(file.topic.shapeOf(file.Entry).ExcludeFields, "\n")}
	if file.isUnexpected {
		f.unexpected = file.Path.Name
	}
	if file.layout != looseLayout {
		description := file.Template.Describe()
		f.paths = description.Format + description.Properties["timeBinFormat"]
	}
	return f
}

// markRepeats finds the files whose rows must be compared. An output that is made today gets no row that the
// others hold, so its equal rows are other records. But a file that we did not write, or found changed, may have come later.
func markRepeats(files []*File) {
	suspects := files
	mayBeLater := func(file *File) bool { return file.Entry == nil || file.Entry.Version().Created == 0 }
	if !slices.ContainsFunc(files, mayBeLater) {
		suspects = slices.DeleteFunc(slices.Clone(files), func(file *File) bool {
			since := file.topic.Journal.Catalog.OnceSince()
			return since > 0 && file.Entry.Created >= since
		})
	}
	isMixed := slices.ContainsFunc(suspects, func(file *File) bool { return formOf(file) != formOf(suspects[0]) })
	for _, file := range suspects {
		file.mayRepeat = isMixed
	}
}

// repeats counts the rows of a stretch that is there in several forms. A backfill of an earlier release wrote the
// same rows in another form, and a change of settings other rows. So two in one form and three in another are three rows.
type repeats struct {
	counts map[rowKey][]formCount
	keyer  format.Keyer
}

type rowKey struct {
	format.Key
	owner Participant
	// excluded is set for a row that has no time of its own, and so may differ from another only in what one of them lacks.
	excluded string
}

type formCount struct {
	form
	rows int
}

// has counts a row, and tells whether another form has given it already.
func (r *repeats) has(key rowKey, in form) bool {
	counts := r.counts[key]
	own := slices.IndexFunc(counts, func(count formCount) bool { return count.form == in })
	if own < 0 {
		own, counts = len(counts), append(counts, formCount{form: in})
		r.counts[key] = counts
	}
	counts[own].rows++
	return slices.ContainsFunc(counts, func(other formCount) bool { return other.form != in && other.rows >= counts[own].rows })
}
