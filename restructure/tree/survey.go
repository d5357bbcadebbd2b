package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/pseudonym"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/sorter"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// parallelReads hides the latency of a store.
const parallelReads = 16

// ErrDamaged says that all was delivered but what is in the files that were named as damaged.
var ErrDamaged = errors.New("some data is missing")

// Listing says whether a survey lists the tree, or takes the catalog's word for what is in it.
type Listing uint8

// A listing is needed if the catalog may lack an output, as when another program writes the tree.
const (
	Listed Listing = iota
	ListedIfNeeded
	Unlisted
)

// Survey is what a tree holds of a selection. What does not fit in memory is in temporary files, until it is closed.
type Survey struct {
	// Topics are the selected ones that have state or outputs, by name.
	Topics []*Topic
	// Erased are those whose rows no reader gets.
	Erased catalog.Erasures
	// IsListed says that the tree was listed, and IsCataloged that the catalog has every selected output.
	IsListed, IsCataloged bool
	// Buckets are those that hold the tree. The target's own is blank.
	Buckets []string

	tree       Tree
	picker     *picker
	pseudonyms *pseudonym.List
	recogniser *recogniser
	byName     map[string]*Topic
	begun      []string
	others     *sorter.Sorter[located]
	// misfits may be outputs of a selected topic, but cannot be placed. Strays are all files that are no outputs.
	misfits, strays fileCount
	hasOutputs      bool

	noting  sync.Mutex
	damaged map[target.Path]bool
	met     map[Participant]bool
	// metErased says that the warning of erased rows was given.
	metErased bool
}

type fileCount struct {
	count   int
	example target.Path
}

func (c *fileCount) add(path target.Path) { c.count, c.example = c.count+1, path }

// Survey joins the listing of a tree with its catalog. It opens no output, takes no lease and changes nothing.
// It refuses to select by time among outputs that are misdated.
func (t Tree) Survey(ctx context.Context, selection Selection, listing Listing) (_ *Survey, err error) {
	t.Log = cmp.Or(t.Log, slog.Default())
	s := &Survey{
		tree: t, recogniser: newRecogniser(t), others: sorter.New(t.TempDir, compareLocated),
		damaged: map[target.Path]bool{}, met: map[Participant]bool{},
	}
	s.picker, err = newPicker(selection)
	if err != nil {
		return nil, err
	}
	s.pseudonyms, err = t.pseudonymList(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.readState(ctx); err != nil {
		return nil, err
	}
	for _, topic := range s.byName {
		topic.Surveyed = topic.Journal.Published()
	}
	s.IsListed = listing == Listed || listing == ListedIfNeeded && !s.IsOursAlone()
	if s.IsListed {
		err = s.list(ctx)
	}
	s.Topics = s.sortedTopics()
	if err == nil {
		err = parallel.Each(ctx, parallelReads, s.Topics, func(ctx context.Context, topic *Topic) error { return topic.checkDates(ctx) })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// readState catches up with the journals of the selected topics. One that cannot be read fails only its own topic.
func (s *Survey) readState(ctx context.Context) error {
	names, err := journal.Topics(ctx, s.tree.Target)
	if err != nil {
		return err
	}
	if s.byName == nil {
		s.byName = map[string]*Topic{}
		s.begun, err = journal.Begun(ctx, s.tree.Target, names)
	}
	if err != nil {
		return err
	}
	s.recogniser.expect(slices.Concat(names, s.begun, s.picker.Topics))
	for _, name := range slices.Concat(names, s.begun) {
		if s.picker.hasTopic(name) {
			topic := s.topic(name)
			topic.HasState, topic.wasBegun = slices.Contains(names, name), slices.Contains(s.begun, name)
		}
	}
	err = parallel.Each(ctx, parallelReads, s.sortedTopics(), func(ctx context.Context, topic *Topic) error {
		topic.Err = topic.load(ctx)
		return nil
	})
	if err != nil {
		return err
	}
	s.IsCataloged = len(s.byName) > 0 && len(s.byName) == len(s.picker.Topics)
	if !s.IsCataloged {
		s.IsCataloged, err = journal.AllWasEntered(ctx, s.tree.Target)
	}
	if err != nil {
		return err
	}
	for _, topic := range s.byName {
		s.recogniser.record(topic.Name, topic.shapes)
		s.IsCataloged = s.IsCataloged && topic.Journal.Catalog.Coverage() == catalog.Complete
	}
	s.Erased, err = catalog.ReadErasures(ctx, s.tree.Target)
	return err
}

// IsOursAlone tells that the catalog has every output, and that no other program is to be expected to add some.
func (s *Survey) IsOursAlone() bool {
	return s.IsCataloged && len(s.byName) > 0 && !slices.ContainsFunc(s.sortedTopics(), func(topic *Topic) bool { return !topic.isOursAlone() })
}

func (s *Survey) topic(name string) *Topic {
	if s.byName[name] == nil {
		s.byName[name] = newTopic(s, name)
	}
	return s.byName[name]
}

func (s *Survey) sortedTopics() []*Topic {
	return slices.SortedFunc(maps.Values(s.byName), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// Close frees the temporary files.
func (s *Survey) Close() {
	s.others.Close()
	for _, topic := range s.byName {
		topic.files.Close()
	}
}

// nameDamage logs the fault of a file, once.
func (s *Survey) nameDamage(file *File) {
	s.noting.Lock()
	defer s.noting.Unlock()
	if s.damaged[file.Path] {
		return
	}
	s.damaged[file.Path] = true
	log := s.tree.Log.With("output", file.Path.String(), "fault", string(file.Fault))
	if file.Cause != nil {
		log = log.With("cause", file.Cause.Error())
	}
	log.Error("an output is lost or damaged: only the rows that can be read of it are taken")
}

func (s *Survey) noteMet(owner Participant) {
	s.noting.Lock()
	defer s.noting.Unlock()
	s.met[owner] = true
}

func (s *Survey) noteErased(file *File) {
	s.noting.Lock()
	defer s.noting.Unlock()
	if !s.metErased {
		s.tree.Log.Warn("left out erased rows that are still in the tree, or back in it: run that erase once more", "topic", file.Match.Topic)
	}
	s.metErased = true
}

// Conclude ends a reading of the whole selection. It names what was selected and has no rows, and gives [Survey.Damage].
func (s *Survey) Conclude() error {
	s.NameUnmatched()
	if len(s.met) == 0 {
		s.tree.Log.Warn("no row of the tree matches the selection: report, without selectors, lists the topics, users and days")
	}
	return s.Damage()
}

// NameUnmatched warns of the selected topics, projects and users of which no entry or row was met.
func (s *Survey) NameUnmatched() {
	projects, users := map[string]bool{}, map[string]bool{}
	for owner := range s.met {
		owner = Named(owner)
		projects[owner.Project], users[owner.User] = true, true
	}
	warn := func(message string, wanted []string, isMet func(string) bool) {
		if unmet := slices.DeleteFunc(slices.Clone(wanted), isMet); len(unmet) > 0 {
			s.tree.Log.Warn(message, "names", unmet)
		}
	}
	warn("some selected topics have no rows here", s.picker.Topics, func(name string) bool { return s.byName[name] != nil && (s.byName[name].Count > 0 || !s.IsListed) })
	warn("some selected projects have no rows here", s.picker.Projects, func(id string) bool { return projects[id] })
	warn("some selected users have no rows here", s.picker.Users, func(id string) bool { return users[id] })
}

// Damage gives an error that matches [ErrDamaged] if a file that was read is damaged, a topic has lost rows, or files are [Survey.Unplaced].
func (s *Survey) Damage() error {
	var faults []error
	if len(s.damaged) > 0 {
		faults = append(faults, fmt.Errorf("%d outputs are lost or damaged, and audit tells more", len(s.damaged)))
	}
	for _, topic := range s.Topics {
		if err := errors.Join(topic.DamagedPage, errors.Join(topic.Losses...)); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", topic.Name, err))
		}
	}
	if len(faults) == 0 {
		return s.Unplaced()
	}
	return errors.Join(fmt.Errorf("%w: %w", ErrDamaged, errors.Join(faults...)), s.Unplaced())
}

// Unplaced gives an error that matches [ErrDamaged] if some files may be selected outputs, but their paths do not tell.
func (s *Survey) Unplaced() error {
	const advice = "if they are data, give the settings that wrote them, and otherwise move them away"
	switch {
	case s.misfits.count > 0:
		return fmt.Errorf("%w: %d files such as %v are not named as the path template says, and were not read: %s", ErrDamaged, s.misfits.count, s.misfits.example, advice)
	case s.strays.count > 0 && !s.hasOutputs && len(s.Topics) == 0:
		return fmt.Errorf("%w: none of the %d files, such as %v, is an output: %s", ErrDamaged, s.strays.count, s.strays.example, advice)
	}
	return nil
}

// CheckExists fails if the survey has met no sign of a tree, as when a volume is not mounted or a bucket's name is misspelt.
func (s *Survey) CheckExists(ctx context.Context) error {
	if s.hasOutputs || len(s.Topics) > 0 {
		return nil
	}
	if err := s.Unplaced(); err != nil {
		return err
	}
	identity, err := journal.ReadIdentity(ctx, s.tree.Target)
	if err != nil || identity.ID != "" {
		return err
	}
	location, _ := s.tree.Target.Location()
	return fmt.Errorf("there is no tree at %s: it has neither outputs nor state, or does not exist", location)
}
