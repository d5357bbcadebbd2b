package tree

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Kind says what a file of the tree is.
type Kind uint8

// A stray file is one that no known template makes. Housekeeping is what is hidden, and the original's own files.
const (
	StrayFile Kind = iota
	OutputFile
	SetAsideFile
	SchemaFile
	HousekeepingFile
)

// Fault is how an output differs from the catalog. It is blank for one that is intact.
type Fault string

// A file is Unknown if the catalog cannot speak for it, and Erased if an erasure has removed it before.
const (
	Lost       Fault = "lost"
	Changed    Fault = "changed"
	Unreadable Fault = "unreadable"
	Unknown    Fault = "unknown"
	Erased     Fault = "erased"
)

// IsDamage tells that rows may be missing or wrong.
func (f Fault) IsDamage() bool { return f == Lost || f == Changed || f == Unreadable }

// IsOutOfReach tells that one file cannot be read, on a store that works.
func IsOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, target.ErrArchived) || errors.As(err, new(*fs.PathError))
}

// File is a file of the tree, or an output that only the catalog has. It is for one goroutine at a time.
type File struct {
	// Found has a blank Encoding if the name gives none, and no Template unless the topic is known.
	Found
	Kind Kind
	// Size may be [target.UnknownSize].
	Size int64
	// Entry is nil if the catalog has none.
	Entry *catalog.Entry
	// Fault is first what the listing shows. Opening the file looks closer, and again. Cause may tell more.
	Fault Fault
	Cause error
	// Version changes when the content does. It is set when the file is opened.
	Version string
	// Rows counts those that [Tree.Records] has read of it, selected or not.
	Rows int64

	topic  *Topic
	folder Participant
	series string
	// layout is the position of its template among those of its topic.
	layout int
	// mayRepeat says that another file of its stretch may hold the same rows.
	mayRepeat bool
	// isUnexpected says that it is named as an output, although a whole catalog lacks it. It may be a copy that was made by hand.
	isUnexpected bool
	// isVerified says that the version which was last opened has the entry's hash.
	isVerified bool
}

func (s *Survey) file(l *located, topic *Topic) *File {
	f := &File{
		Found: Found{Path: l.Path, Match: l.Match, Encoding: s.recogniser.encodings[l.Match.Extension]},
		Kind:  l.Kind, Size: l.Size, Entry: l.Entry, topic: topic, folder: l.Folder, series: l.Series, layout: l.Layout,
	}
	if l.Match.Topic != "" {
		f.Template = s.recogniser.layoutsOf(l.Match.Topic)[max(l.Layout, 0)].template
	}
	switch {
	case topic == nil:
	case l.IsBack:
		f.Fault = Erased
	case l.Entry == nil && !topic.Journal.IsLanding(l.Path):
		f.Fault = Unknown
		f.isUnexpected = l.Layout != looseLayout && topic.isOursAlone()
	case l.IsMissing:
		f.Fault = Lost
	case l.Entry != nil:
		f.judge(l.Size == l.Entry.Size || l.Size == target.UnknownSize)
	}
	return f
}

// judge takes whether the file, as far as it was looked at, is as its entry says.
func (f *File) judge(matches bool) {
	switch {
	case f.Entry.Fault() != nil:
		f.Fault, f.Cause = Changed, f.Entry.Fault()
	case matches:
		f.Fault, f.Cause = "", nil
	case f.Size > f.Entry.Size && !f.topic.isConverted(): // the program that wrote it goes on
		f.Fault, f.Cause = Unknown, nil
	default:
		f.Fault, f.Cause = Changed, nil
	}
}

// Open holds an output's bytes against its entry, and sets its Fault. It gives nil for one that is gone or out of reach.
// It catches up with the journal before it believes a fault, so that a commit that runs meanwhile is taken for none.
func (f *File) Open(ctx context.Context) (*Output, error) {
	for isLanding := false; ; {
		output, err := f.look(ctx)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", f.Path, err)
		}
		if f.isVerified || output != nil && f.Entry == nil || f.Fault == Unreadable {
			return output, nil
		}
		latest, landing, err := f.topic.latestEntry(ctx, f.Path)
		isNews := latest != nil && (f.Entry == nil || latest.Changed != f.Entry.Changed)
		if err == nil && !isNews {
			if isLanding { // so that it may yet be an earlier version
				f.Fault, f.Cause = "", nil
			}
			return output, nil
		}
		if output != nil {
			output.Close()
		}
		if err != nil || latest.Removed {
			f.Fault, f.Cause, f.Entry = "", nil, nil
			return nil, err
		}
		f.Entry, f.isUnexpected, isLanding = latest, false, landing
	}
}

func (f *File) look(ctx context.Context) (*Output, error) {
	f.isVerified = false
	output, err := f.Encoding.Open(ctx, f.topic.survey.tree.Target, f.Path)
	if err == nil {
		f.Size, f.Version = output.Bytes().Size(), output.Version()
		f.isVerified, err = output.Matches(f.Entry)
		if err != nil {
			output.Close()
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.Fault, f.Cause = Lost, nil
		return nil, nil
	case IsOutOfReach(err):
		f.Fault, f.Cause = Unreadable, err
		return nil, nil
	case err != nil:
		return nil, err
	case f.Entry != nil:
		f.judge(f.isVerified)
	}
	return output, nil
}

// Check reads every byte of an output, and sets its Fault. If it is not as the catalog says, its rows are read too.
func (f *File) Check(ctx context.Context) error {
	output, err := f.Open(ctx)
	if output == nil {
		return err
	}
	defer output.Close()
	if f.isVerified || f.Fault == "" || f.Fault == Erased || f.Encoding.Format == nil {
		return nil
	}
	f.Rows = 0
	return f.conclude(output.EachRow(ctx, func([]byte) error {
		f.Rows++
		return nil
	}))
}

// conclude takes the outcome of reading all rows, and returns it unless it is the file's fault.
func (f *File) conclude(err error) error {
	switch {
	case errors.As(err, new(CorruptError)):
		f.Fault, f.Cause = Unreadable, err
	case err != nil:
		return fmt.Errorf("%v: %w", f.Path, err)
	case f.Entry != nil && f.Fault != "" && f.Cause == nil && f.Rows < f.Entry.Rows:
		f.Fault, f.Cause = Changed, fmt.Errorf("it has %d of its %d rows", f.Rows, f.Entry.Rows)
	}
	return nil
}

// Summary is what the catalog says of a file whose rows are all selected, and all of one participant.
type Summary struct {
	Participant
	Topic string
	Rows  int64
	// First and Last are the times of rows, if HasTime is set. Else no row has one.
	First, Last time.Time
	HasTime     bool
}

// IsAsItsEntry tells that [Tree.Records] would give all the rows that the entry counts, as far as the listing can tell.
func (f *File) IsAsItsEntry() bool {
	e, s := f.Entry, f.topic.survey
	if f.Fault != "" || f.mayRepeat || e == nil || f.Size != e.Size || len(e.Participants) == 0 {
		return false
	}
	return !slices.ContainsFunc(e.Participants, func(p Participant) bool {
		window := s.picker.windowOf(p.User)
		inTime := window.isAll || !e.Timeless && f.topic.exactTimes() && holdsTimes(window.span, e.Times)
		return !inTime || !s.picker.picks(p)
	}) && len(f.topic.erasuresOf(e)) == 0
}

// Summary tells what [Tree.Records] would give of a file, if the catalog and the listing are enough for that.
func (f *File) Summary() (_ Summary, known bool) {
	e := f.Entry
	if !f.IsAsItsEntry() || e.Altered || len(e.Participants) != 1 || e.Timed == e.Timeless || e.Timed && !f.topic.exactTimes() {
		return Summary{}, false
	}
	return Summary{
		Participant: e.Participants[0], Topic: f.topic.Name, Rows: e.Rows,
		First: time.UnixMilli(e.First).UTC(), Last: time.UnixMilli(e.Last).UTC(), HasTime: e.Timed,
	}, true
}
