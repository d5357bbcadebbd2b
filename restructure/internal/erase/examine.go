package erase

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/outage"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file reads one file to find out what becomes of its rows.

const (
	causeDisputed = "some of its rows have both an erased ID and someone else's as a userId"
	causeNoTime   = "its rows have no time, and only some of its times are erased"
	causeNoTopic  = "it has rows of an erased ID, and nothing tells their topic"
	causeSettings = "some of its records are selected by these settings, but not by those that the tree was written with"
	causeColumn   = "rows that stay have an erased ID in the name of a field"
)

// tally says what becomes of some rows.
type tally struct {
	count, timeless int64
	// gone are by the erasure that takes them.
	gone map[catalog.Erasure]int64
	// cause says why some that stay may be erased ones.
	cause  string
	owners map[catalog.Participant]bool
}

func (t *tally) goneCount() (count int64) {
	for _, rows := range t.gone {
		count += rows
	}
	return count
}

func (t *tally) matters() bool { return len(t.gone) > 0 || t.timeless > 0 || t.cause != "" }

func (t *tally) take(by catalog.Erasure, rows int64) {
	if t.gone == nil {
		t.gone = map[catalog.Erasure]int64{}
	}
	t.gone[by] += rows
}

func (t *tally) add(other tally) {
	t.count, t.timeless, t.cause = t.count+other.count, t.timeless+other.timeless, cmp.Or(t.cause, other.cause)
	for by, rows := range other.gone {
		t.take(by, rows)
	}
}

func (t *tally) addRow(f fate) {
	t.count, t.cause = t.count+1, cmp.Or(t.cause, f.cause)
	if f.verdict.Goes() {
		t.take(f.by, 1)
	} else if f.verdict == catalog.Timeless {
		t.timeless++
	}
}

// fate is that of one row.
type fate struct {
	// isUnnamed says that the row lacks an ID to go by. The verdict then holds if it is a selected participant's.
	isUnnamed bool
	verdict   catalog.Verdict
	by        catalog.Erasure
	cause     string
}

// rowJudge gives the fates of the rows of one file.
type rowJudge struct {
	*erasure
	file  *suspect
	sieve *catalog.Sieve
	today *route.Template
	// hasIDField says that a JSON key may have named a field after an erased ID.
	hasIDField bool
	// row is the last one. possible are the erasures that may select its owner, and isTheirs says that one does.
	row       catalog.Row
	possible  []catalog.Erasure
	isTheirs  bool
	isUnnamed bool
}

func (e *erasure) newRowJudge(s *suspect) *rowJudge {
	j := &rowJudge{erasure: e, file: s, sieve: e.erased.Sieve(s.Match.Topic), today: e.Tree.Template(s.Match.Topic)}
	j.hasIDField = e.schemas[s.Match.Topic].hasIDField(s.Entry)
	j.meet(catalog.Participant{})
	return j
}

func (j *rowJudge) meet(owner catalog.Participant) {
	s := j.file
	j.row.Participant, j.isTheirs = owner, j.isSelected(owner)
	j.isUnnamed = j.lacksID(owner)
	j.possible = slices.DeleteFunc(slices.Clone(j.selected), func(one catalog.Erasure) bool { return !mayBe(one, owner) || !j.fits(one, s) })
}

// ownerOf also knows the names that the IDs have in ODM.
func (j *rowJudge) ownerOf(cells []format.Cell) catalog.Participant {
	project, user := j.file.Template.RowIDs(cells)
	if project == "" || user == "" { // today's settings may find what those that wrote the file did not
		todaysProject, todaysUser := j.today.RowIDs(cells)
		project, user = cmp.Or(project, todaysProject), cmp.Or(user, todaysUser)
	}
	for _, cell := range cells {
		switch cell.Name {
		case "StudyOID":
			project = cmp.Or(project, string(cell.Text))
		case "SubjectKey":
			user = cmp.Or(user, string(cell.Text))
		}
	}
	return catalog.Participant{Project: project, User: user}
}

// filedAs lets the entry overrule a row that shows none of its users. The row's own ID may be excluded, and it is then not that of a user whom it mentions.
func (j *rowJudge) filedAs(shown catalog.Participant) (_ catalog.Participant, isKnown bool) {
	s := j.file
	isShown := func(p catalog.Participant) bool { return p.User == shown.User || p.User == "" }
	if !s.isVerified || !s.listsAll() || slices.ContainsFunc(s.Entry.Participants, isShown) {
		return shown, false
	}
	if len(s.Entry.Participants) == 1 {
		return s.Entry.Participants[0], true
	}
	return catalog.Participant{Project: shown.Project}, shown.User != "" && j.schemas[s.Match.Topic].namesOthers(s.Entry)
}

func (j *rowJudge) judge(cells []format.Cell) (f fate) {
	s, row := j.file, &j.row
	cells = transcode.RenewCells(cells)
	owner := j.ownerOf(cells)
	row.Users = j.today.RowUsers(cells)
	if filed, isKnown := j.filedAs(owner); isKnown {
		owner, row.Users = filed, append(row.Users, filed.User)
	}
	if owner != row.Participant {
		j.meet(owner)
	}
	f.isUnnamed = j.isUnnamed && (owner.User != "" || len(row.Users) == 0 || slices.Contains(row.Users, ""))
	millis, timed := s.Template.RowTime(cells, s.Match.Span)
	row.Millis, row.Timed = millis, timed && !s.Match.Timeless
	if j.has(func(one catalog.Erasure) bool { return one.ByAge }) {
		row.Received = route.RowReceived(cells)
	}
	if times := s.times(); !row.Timed && times.Timed && !times.Timeless { // so the field that has its time is excluded
		j.judgeByFile(&f, times)
	} else {
		j.judgeRow(&f)
	}
	switch {
	case f.verdict.Goes():
	case f.verdict == catalog.Disputed:
		f.cause = causeDisputed
	case s.Match.Topic == "" && j.isTheirs && !j.hasTopic(""):
		f.cause = causeNoTopic
	case j.hasIDField && slices.ContainsFunc(cells, j.isFieldOfID):
		f.cause = causeColumn
	}
	return f
}

func (j *rowJudge) judgeRow(f *fate) {
	f.verdict, f.by = j.sieve.Judge(&j.row)
	if !f.isUnnamed {
		return
	}
	for _, one := range j.possible {
		if verdict := one.Judge(&j.row); verdict > f.verdict {
			f.verdict, f.by = verdict, one
		}
	}
}

// judgeByFile takes a row whose time is somewhere within the file's.
func (j *rowJudge) judgeByFile(f *fate, times catalog.Times) {
	if bin := j.file.Match.Span; bin != route.Always() { // a table has the row at the start of its time bin, and must lose it too
		times.First = min(times.First, bin.From.UnixMilli())
	}
	var first fate
	first.isUnnamed, j.row.Timed, j.row.Millis = f.isUnnamed, true, times.First
	j.judgeRow(&first)
	j.row.Millis = times.Last
	j.judgeRow(f)
	isCut := func(one catalog.Erasure) bool { return !one.ByAge && one.MayErase(times) && !one.Covers(times) }
	if (first.verdict != f.verdict || !f.verdict.Goes()) && slices.ContainsFunc(j.possible, isCut) {
		f.verdict, f.cause = catalog.Kept, causeNoTime
	}
}

// isFieldOfID passes over the empty cell that CSV gives a row for another row's field.
func (j *rowJudge) isFieldOfID(cell format.Cell) bool {
	return (len(cell.Text) > 0 || cell.Kind != format.Untyped) && j.isNamedAfterID(cell.Name)
}

func (s *scope) isNamedAfterID(column string) bool {
	return s.has(func(one catalog.Erasure) bool {
		return one.IsWhole() && strings.Contains("."+column+".", "."+idOf(one)+".")
	})
}

func (e *erasure) examine(ctx context.Context, s *suspect) error {
	s.mentions = e.mention.MatchString(s.Path.Name)
	if s.Kind == tree.SchemaFile && e.folders[job.FolderOf(s.Path)].others {
		return nil
	}
	s.others = s.listsAll() && slices.ContainsFunc(s.Entry.Participants, func(p catalog.Participant) bool { return !e.isSelected(p) })
	file, err := s.Encoding.Open(ctx, s.store, s.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	s.version = file.Version()
	s.isVerified, err = file.Matches(s.Entry)
	if err != nil || s.isVerified && s.listsAll() && !e.mayHaveID(s) {
		return err
	}
	if s.Entry != nil && !s.isVerified && s.Fault == "" {
		s.Fault = tree.Changed
	}
	switch {
	case s.Kind == tree.SchemaFile:
		s.doubt = rowless
	case s.Encoding.Format == nil:
		s.doubt, s.cause = nameless, "it is not a kind of file that can be rewritten"
	default:
		err = e.countRows(ctx, s, file)
	}
	if err == nil && s.doubt == nameless && (s.Kind == tree.StrayFile || s.Kind == tree.HousekeepingFile) && !s.mentions {
		s.mentions, err = e.mentionsID(s, file)
	}
	if errors.Is(err, errPacked) {
		s.doubt, s.cause = unreadable, "it cannot be searched: "+err.Error()
		return nil
	}
	return err
}

func (e *erasure) countRows(ctx context.Context, s *suspect, file *tree.Output) error {
	var cells []format.Cell
	var ofTheirs, ofOthers int64
	judge := e.newRowJudge(s)
	s.rows.owners = map[catalog.Participant]bool{}
	layout, err := file.Layout()
	if err == nil {
		err = file.EachRow(ctx, func(row []byte) error {
			cells = layout.Cells(cells, row)
			f := judge.judge(cells)
			s.rows.noteOwners(&judge.row)
			switch {
			case f.isUnnamed:
				s.unnamed.addRow(f)
				return nil
			case judge.isTheirs || f.verdict.Goes():
				ofTheirs++
			default:
				ofOthers++
			}
			s.rows.addRow(f)
			return nil
		})
	}
	if err == nil && judge.hasIDField && s.rows.cause == "" && s.unnamed.cause == "" {
		s.narrows = format.Narrow(layout, e.isNamedAfterID) != layout
	}
	unnamed := s.unnamed.count
	s.theirs, s.others = s.theirs || ofTheirs > 0, s.others || ofOthers > 0
	// A row without an ID is nobody's only if it is known not to have lost the ID to an exclusion.
	switch {
	case errors.As(err, new(tree.CorruptError)):
		s.doubt, s.cause = unreadable, "it cannot be read whole: "+err.Error()
	case err != nil:
		return err
	case ofTheirs+ofOthers+unnamed == 0:
		s.doubt, s.cause = rowless, "it has no rows, but the catalog lists an erased ID for it"
	case ofTheirs == 0 && (ofOthers == 0 || s.IsExtract()): // whose subject may be another field than the ID
		s.doubt, s.cause = nameless, "its rows do not say whose they are"
	case unnamed > 0 && layout.Columns() == nil && (!s.listsAll() || !slices.ContainsFunc(s.Entry.Participants, e.lacksID)):
		s.doubt, s.cause = nameless, "some of its rows do not say whose they are"
	default:
		s.others = ofOthers+unnamed > 0
	}
	return nil
}

func (t *tally) noteOwners(row *catalog.Row) {
	t.owners[row.Participant] = true
	for _, user := range row.Users {
		t.owners[catalog.Participant{Project: row.Project, User: user}] = true
	}
}

// mentionsID looks for the IDs in the text of a stray file. A binary format is taken to have them.
func (e *erasure) mentionsID(s *suspect, file *tree.Output) (bool, error) {
	var content io.Reader = file.Bytes()
	if s.Encoding.Format != nil {
		if _, isText := s.Encoding.Format.(format.Continuer); !isText {
			return true, nil
		}
		text, err := s.Encoding.Compression.NewReader(file.Bytes())
		if err != nil {
			return false, err
		}
		defer text.Close()
		content = text
	}
	return e.isMentionedIn(content)
}

var errPacked = errors.New("it is an archive, compressed or in UTF-16")

// packedStarts begin the files in which text does not show: gzip, zip and workbooks, zstd, bzip2, xz, 7z, RAR, Parquet, Avro and UTF-16.
var packedStarts = []string{"\x1f\x8b", "PK\x03\x04", "\x28\xb5\x2f\xfd", "BZh", "\xfd7zX", "7z\xbc\xaf", "Rar!", "PAR1", "Obj\x01", "\xff\xfe", "\xfe\xff"}

func (s *scope) isMentionedIn(content io.Reader) (bool, error) {
	var watch outage.Watch
	text := bufio.NewReader(watch.Stream(content))
	start, _ := text.Peek(4) // the watch has any error
	if slices.ContainsFunc(packedStarts, func(packed string) bool { return strings.HasPrefix(string(start), packed) }) {
		return false, errPacked
	}
	found := s.mention.MatchReader(text)
	return found, watch.Err()
}
