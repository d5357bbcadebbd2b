package tree

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// This file gives each row its owner and its time, and leaves out what a reader must not get.

var (
	errWhose     = errors.New("its rows have no IDs, and it is not known whose of those who share it they are")
	errMisplaced = errors.New("it has no entry, and rows of another participant or time than its path names, as after a copy by hand: move it back, or out of the tree")
)

// These microseconds leave room to reckon with.
const earliest, latest = math.MinInt64 / 2, math.MaxInt64 / 2

// reader reads the outputs of one topic, one after another. It is for one goroutine.
type reader struct {
	topic       *Topic
	transcoders map[*transcode.Writing]transcode.Reader
	plans       map[planKey]*plan
	sieve       *catalog.Sieve

	file *File
	// from and until bound the file's times, in microseconds. HasBin says that its path does so.
	from, until int64
	hasBin      bool
	form        form
	seen        *repeats
	visit       func(*Block) error
	// failure is the error of a visit.
	failure error

	subject subject
	block   Block
	row     []byte
	cells   []format.Cell
}

type planKey struct {
	schema   string
	template *route.Template
}

// plan is what the records of one schema need.
type plan struct {
	stored, given *avro.Type
	router        *route.Router
	time          route.TimeField
	signs         *route.Signs
	screen        screen
	// comparable, made when it is first needed, gives the cells that all forms of a row have.
	comparable format.Encoder
}

// subject is whose the last record was.
type subject struct {
	isKnown bool
	ids     [3]string
	// shown is the owner under any pseudonym.
	owner, shown Participant
	isGiven      bool
	// candidates are all whose it may be.
	candidates []Participant
	window     window
	// doubt says why its rows cannot be given.
	doubt error
}

func (r *reader) start(file *File, seen *repeats, visit func(*Block) error) {
	r.file, r.seen, r.visit, r.failure, r.subject = file, seen, visit, nil, subject{}
	if r.sieve == nil {
		r.sieve = r.topic.survey.Erased.Sieve(r.topic.Name)
	}
	r.from, r.until = earliest, latest
	r.hasBin = !file.Match.Timeless && file.Match.Span != route.Always()
	if r.hasBin {
		r.from, r.until = file.Match.Span.From.UnixMicro(), file.Match.Span.Until.UnixMicro()
	}
	if file.mayRepeat {
		r.form = formOf(file)
	}
}

func (r *reader) plan(schema string) (p *plan, err error) {
	key := planKey{schema, r.file.Template}
	if known := r.plans[key]; known != nil {
		return known, nil
	}
	p = new(plan)
	p.stored, err = r.topic.typing.parse(schema)
	if err != nil {
		return nil, err
	}
	p.given, p.screen, err = r.topic.without(p.stored)
	if err != nil {
		return nil, err
	}
	p.router = r.file.Template.NewRouter(r.topic.Name, p.stored)
	p.time = r.file.Template.TimeFieldOf(p.stored)
	p.signs = r.topic.survey.tree.Template(r.topic.Name).NewSigns(p.stored, nil)
	remember(r.plans, key, p)
	return p, nil
}

// sift visits the records of a block that a reader gets, and returns its damage.
func (r *reader) sift(block transcode.Block) (damage error) {
	p, err := r.plan(block.Schema)
	if err != nil {
		return err
	}
	defer r.flush()
	r.block.File, r.block.Schema = r.file, p.given
	for data, err := range block.Each(p.stored) {
		if err != nil {
			return err
		}
		r.file.Rows++
		if ids := p.router.IDs(data); !r.subject.isKnown || ids != r.subject.ids {
			r.flush()
			r.subject = r.subjectOf(ids)
		}
		if !r.subject.isGiven {
			damage = cmp.Or(damage, r.subject.doubt)
			continue
		}
		record := &Record{Data: data}
		hasOwnTime := r.setTime(p, record)
		if !hasOwnTime && r.isOutOfItsBin(p, data) {
			damage = cmp.Or(damage, errMisplaced)
			continue
		}
		if !r.subject.window.holds(record) || r.isErased(p, record, hasOwnTime) || r.file.mayRepeat && r.repeats(p, data, hasOwnTime) {
			continue
		}
		damage = cmp.Or(damage, r.add(p, record))
	}
	return damage
}

// subjectOf is the one rule for whose a row is: an entry that has just one participant tells, or else the record,
// or else the entry's other participants, or else the path.
func (r *reader) subjectOf(ids [3]string) subject {
	s, file := r.topic.survey, r.file
	owner := Participant{Project: ids[0], User: ids[1]}
	if file.isVerified && len(file.Entry.Participants) == 1 {
		owner = file.Entry.Participants[0]
	}
	// The rows of several who share a file look alike if their IDs are excluded.
	var candidates []Participant
	if file.Entry != nil && (owner.Project == "" || owner.User == "") {
		candidates = slices.DeleteFunc(slices.Clone(file.Entry.Participants), func(p Participant) bool {
			return owner.Project != "" && p.Project != owner.Project || owner.User != "" && p.User != owner.User
		})
	}
	switch {
	case len(candidates) == 1:
		owner = candidates[0]
	case slices.Contains(candidates, owner):
		candidates = nil
	default:
		owner = Participant{Project: cmp.Or(owner.Project, file.folder.Project), User: cmp.Or(owner.User, file.folder.User)}
	}
	if len(candidates) == 0 {
		candidates = []Participant{owner}
	}
	found := subject{isKnown: true, ids: ids, owner: owner, candidates: candidates, window: s.picker.windowOf(owner.User)}
	picked, erased := 0, 0
	for _, p := range candidates {
		if s.picker.picks(p) && s.Erased.Has(p.Project, p.User) {
			erased++
		} else if s.picker.picks(p) {
			picked++
		}
	}
	mayBeErased := file.Fault == Erased && ids[1] == ""
	found.isGiven = picked == len(candidates) && !mayBeErased
	found.shown = owner
	if s.tree.Pseudonyms != nil {
		found.shown.User = s.tree.Pseudonyms[Named(owner).User]
		found.isGiven = found.isGiven && found.shown.User != "" && len(candidates) == 1
	}
	if picked > 0 && !found.isGiven && len(candidates) > 1 {
		found.doubt = errWhose
	}
	if found.isGiven && file.isMisplaced(owner) {
		found.isGiven, found.doubt = false, errMisplaced
	}
	if erased > 0 {
		s.noteErased(file)
	}
	return found
}

// isMisplaced tells a file that no run can have written, whose rows are then mostly in their right place too.
func (f *File) isMisplaced(owner Participant) bool {
	differs := func(inPath, id string) bool { return inPath != "" && !slices.Contains(route.CleanIDs(id), inPath) }
	return f.isUnexpected && (differs(f.folder.Project, owner.Project) || differs(f.folder.User, owner.User))
}

// isOutOfItsBin is isMisplaced by time, for a record that has none in its file's time bin. An exclusion could have taken that.
func (r *reader) isOutOfItsBin(p *plan, record []byte) bool {
	if !r.hasBin || !r.file.isUnexpected || r.topic.hasExcluded() {
		return false
	}
	_, isTimed := p.router.Micros(record, earliest, latest)
	return isTimed
}

// isErased goes by the entry's last time for a row whose own is excluded.
func (r *reader) isErased(p *plan, record *Record, hasOwnTime bool) bool {
	sieve := RecordSieve{r.sieve, p.signs}
	for _, owner := range r.subject.candidates {
		if !sieve.Concerns(owner) {
			continue
		}
		verdict, _ := sieve.Judge(owner, record.Data, time.UnixMicro(record.Micros).UnixMilli(), record.Timed)
		if record.Timed && !hasOwnTime && r.file.isVerified && r.file.Entry.Timed {
			verdict, _ = sieve.Judge(owner, record.Data, r.file.Entry.Last, true)
		}
		if verdict.Goes() {
			r.topic.survey.noteErased(r.file)
			return true
		}
	}
	return false
}

func (r *reader) setTime(p *plan, record *Record) (hasOwnTime bool) {
	if r.file.Match.Timeless {
		return false
	}
	record.Micros, hasOwnTime = p.router.Micros(record.Data, r.from, r.until)
	record.Zoneless = hasOwnTime && (p.time.IsLocal || p.time.IsText && p.router.LacksZone(record.Data))
	record.Timed = hasOwnTime || r.hasBin
	if !hasOwnTime && r.hasBin { // the field that routed it is excluded, and it must still be in exactly one day
		record.Micros = r.from
	}
	return hasOwnTime
}

// repeats tells that another form of the file has given the row.
func (r *reader) repeats(p *plan, data []byte, hasOwnTime bool) bool {
	if p.comparable == nil {
		var ever Exclusions
		for _, shape := range r.topic.shapes {
			ever = ever.with(shape.exclusions())
		}
		p.comparable, _ = format.CSV{}.NewEncoder(p.stored, ever.in(p.stored)) // CSV takes any schema
	}
	var d avro.Decoder
	var layout format.Layout
	d.Reset(data)
	r.row, layout = p.comparable.Encode(r.row[:0], &d)
	if d.Err() != nil {
		return false
	}
	r.cells = layout.Cells(r.cells, r.row)
	key := rowKey{Key: r.seen.keyer.AcrossFormats(r.cells), owner: r.subject.owner}
	if !hasOwnTime {
		key.excluded = r.form.excluded
	}
	return r.seen.has(key, r.form)
}

func (r *reader) add(p *plan, record *Record) error {
	b := &r.block
	start := len(b.Data)
	data, err := p.screen.append(b.Data, record.Data, Named(r.subject.owner).User, r.subject.ids[2])
	if err != nil {
		return err
	}
	b.Data = data
	b.Records = append(b.Records, Record{})
	added := &b.Records[len(b.Records)-1]
	added.Data, added.Micros, added.Timed, added.Zoneless = data[start:], record.Micros, record.Timed, record.Zoneless
	return nil
}

func (r *reader) flush() {
	b := &r.block
	if len(b.Records) > 0 && r.failure == nil {
		b.Owner, b.Source = r.subject.shown, r.subject.ids[2]
		s, user := r.topic.survey, Named(r.subject.owner).User
		b.Zone = s.picker.Periods[user].Zone
		if s.pseudonyms != nil {
			b.Source = s.pseudonyms.Source(user, b.Source)
		}
		s.noteMet(r.subject.owner)
		r.failure = r.visit(b)
	}
	b.Data, b.Records = b.Data[:0], b.Records[:0]
}
