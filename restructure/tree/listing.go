package tree

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/sorter"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file joins the listing with the catalog. The two are in different orders, so both are sorted by folder.

// maxHeld is the number of files that each step of a survey keeps in memory.
const maxHeld = 1 << 12

// sighting is a path as the listing or the catalog has it, or once they are joined as both do.
type sighting struct {
	Bucket, Folder, Name string
	IsListed             bool
	Size                 int64
	// Topic is that of the catalog. Entry is nil for an output that has no selected rows.
	Topic string
	Entry *catalog.Entry
}

func newSighting(at target.Path) *sighting {
	folder, name := path.Split(at.Name)
	return &sighting{Bucket: at.Bucket, Folder: folder, Name: name}
}

func (s *sighting) path() target.Path { return target.Path{Bucket: s.Bucket, Name: s.Folder + s.Name} }

// compareSightings puts the schema files of a folder first, since they tell the topic of the others.
func compareSightings(a, b *sighting) int {
	switch {
	case a.Folder != b.Folder || a.Bucket != b.Bucket:
		return cmp.Or(strings.Compare(a.Bucket, b.Bucket), strings.Compare(a.Folder, b.Folder))
	case isSchemaName(a.Name) == isSchemaName(b.Name):
		return strings.Compare(a.Name, b.Name)
	case isSchemaName(a.Name):
		return -1
	}
	return 1
}

func isSchemaName(name string) bool {
	return strings.HasPrefix(name, "schema-") && strings.HasSuffix(name, ".json")
}

// isHousekeeping tells what is hidden, and what the original keeps in a tree for itself.
func isHousekeeping(name string) bool {
	isOffsets := name == "offsets.csv" || path.Dir(name) == "offsets"
	return isOffsets || name == "bins.csv" || strings.HasPrefix(name, "+tmp/") || strings.Contains("/"+name, "/.")
}

var setAsideSuffix = regexp.MustCompile(`\.corrupted(-\d+)?$`)

// join is one listing of a survey.
type join struct {
	*Survey
	sightings *sorter.Sorter[sighting]
	held      int
	// schemaFiles has one of each name and size.
	schemaFiles map[string]map[int64]target.Path

	// These are of the folder that is being placed. Loose are its files that no template makes.
	schemaTopics []string
	hasOutput    bool
	loose        []*located
}

func (s *Survey) list(ctx context.Context) error {
	j := &join{Survey: s, sightings: sorter.New(s.tree.TempDir, compareSightings), schemaFiles: map[string]map[int64]target.Path{}}
	defer j.sightings.Close()
	if err := j.findBuckets(ctx); err != nil {
		return err
	}
	folder := s.recogniser.folderOf(s.picker.Selection)
	count, err := j.sightFiles(ctx, folder)
	if err == nil && count == 0 && folder != "" && len(s.byName) == 0 {
		_, err = j.sightFiles(ctx, "") // it may be a part of a tree, such as one project's folder
	}
	if err != nil {
		return fmt.Errorf("listing the tree: %w", err)
	}
	// Now the journals have the entry of any file that a commit put there.
	if err := s.readState(ctx); err != nil {
		return err
	}
	for _, topic := range s.byName {
		topic.Err = topic.unlessDamagedPage(j.sightEntries(ctx, topic, folder))
	}
	err = j.placeAll(ctx)
	for _, topic := range s.byName {
		topic.typing.schemaFiles = j.schemaFiles[route.SchemaName(topic.Name)]
	}
	return err
}

// findBuckets asks the catalog only if a template picks the bucket.
func (j *join) findBuckets(ctx context.Context) error {
	j.Buckets = append([]string{""}, j.tree.Buckets...)
	for _, topic := range j.byName {
		if !slices.ContainsFunc(topic.shapes, func(shape recordedShape) bool { return shape.Template.Bucket != nil }) {
			continue
		}
		for entry, err := range topic.Journal.Entries(ctx, catalog.Query{}) {
			if err := topic.unlessDamagedPage(err); err != nil {
				return err
			}
			if !slices.Contains(j.Buckets, entry.Bucket) {
				j.Buckets = append(j.Buckets, entry.Bucket)
			}
		}
	}
	j.Buckets = slices.Compact(slices.Sorted(slices.Values(j.Buckets)))
	return nil
}

func (j *join) sight(s *sighting) error {
	j.sightings.Add(s)
	if j.sightings.Held() < 2*maxHeld {
		return nil
	}
	return j.sightings.Spill()
}

func (j *join) sightFiles(ctx context.Context, folder string) (count int, _ error) {
	for _, bucket := range j.Buckets {
		for listed, err := range j.tree.Target.ListSizes(ctx, target.Path{Bucket: bucket, Name: folder}) {
			if err != nil {
				return count, err
			}
			s := newSighting(target.Path{Bucket: bucket, Name: listed.Name})
			s.IsListed, s.Size = true, listed.Size
			if err := j.sight(s); err != nil {
				return count, err
			}
			count++
		}
	}
	return count, nil
}

func (j *join) sightEntries(ctx context.Context, topic *Topic, folder string) error {
	for entry, err := range topic.entriesInTime(ctx, catalog.Query{}) {
		if err != nil {
			return err
		}
		isPicked := j.picker.picksAny(entry.Participants)
		wasListed := strings.HasPrefix(entry.Name, folder)
		if entry.Removed || !isPicked && !wasListed {
			continue
		}
		s := newSighting(entry.Path)
		s.Topic = topic.Name
		if isPicked {
			s.Entry = &entry
		}
		if !wasListed { // someone has moved it, and only opening it can tell more
			s.IsListed, s.Size = true, target.UnknownSize
		}
		if err := j.sight(s); err != nil {
			return err
		}
	}
	return nil
}

func (j *join) placeAll(ctx context.Context) error {
	var last *sighting
	for next, err := range j.sightings.All() {
		switch {
		case err != nil:
			return err
		case last != nil && compareSightings(last, next) == 0: // the listing's came first
			last.Topic, last.Entry = next.Topic, next.Entry
			continue
		case last != nil:
			err = j.place(ctx, last, last.Folder != next.Folder || last.Bucket != next.Bucket)
		}
		if err != nil {
			return err
		}
		last = next
	}
	if last == nil {
		return context.Cause(ctx)
	}
	return j.place(ctx, last, true)
}

func (j *join) place(ctx context.Context, s *sighting, endsFolder bool) error {
	l := j.locate(s)
	switch {
	case l == nil:
		j.hasOutput, j.hasOutputs = true, true
	case l.Kind == OutputFile && l.Layout == looseLayout && l.Entry == nil:
		j.loose = append(j.loose, l)
	default:
		j.hasOutput = j.hasOutput || l.Kind == OutputFile
		if err := j.keep(ctx, l); err != nil {
			return err
		}
	}
	if !endsFolder {
		return nil
	}
	for _, l := range j.loose {
		j.judgeLoose(l)
		if err := j.keep(ctx, l); err != nil {
			return err
		}
	}
	j.schemaTopics, j.hasOutput, j.loose = nil, false, nil
	return context.Cause(ctx)
}

// locate gives nil for an output of which the catalog says that it has no selected rows.
func (j *join) locate(s *sighting) *located {
	at := s.path()
	l := &located{Path: at, Layout: looseLayout}
	switch {
	case s.Entry != nil:
		l = j.recogniser.locateEntry(s.Topic, s.Entry)
	case s.Topic != "":
		return nil
	case isHousekeeping(at.Name):
		l.Kind = HousekeepingFile
	case isSchemaName(s.Name):
		l.Kind = SchemaFile
		topic := route.SchemaTopic(s.Name)
		j.schemaTopics = longestFirst(append(j.schemaTopics, topic))
		if j.schemaFiles[s.Name] == nil {
			j.schemaFiles[s.Name] = map[int64]target.Path{}
		}
		j.schemaFiles[s.Name][s.Size] = at
	case strings.Contains(s.Name, ".corrupted") && setAsideSuffix.MatchString(s.Name):
		l = j.recogniser.locate(target.Path{Name: setAsideSuffix.ReplaceAllString(at.Name, "")}, j.schemaTopics)
		l.Path, l.Kind = at, SetAsideFile
	default:
		l = j.recogniser.locate(at, j.schemaTopics)
	}
	l.Size, l.IsMissing = s.Size, !s.IsListed
	return l
}

// judgeLoose takes a file that no template makes for an output, unless the catalog or the files beside it speak against that.
func (j *join) judgeLoose(l *located) {
	topic := j.byName[l.Match.Topic]
	isOursAlone := topic != nil && topic.isOursAlone()
	if isOursAlone || j.hasOutput {
		l.Kind = StrayFile
	}
	if !isOursAlone && j.hasOutput && j.picker.mayHold(l.Match) {
		j.misfits.add(l.Path)
	}
}

// keep gives a file to its topic, or to the others.
func (j *join) keep(ctx context.Context, l *located) error {
	if l.Kind == StrayFile {
		j.strays.add(l.Path)
	}
	if l.Kind != OutputFile {
		j.others.Add(l)
		return j.relieve()
	}
	j.hasOutputs = true
	if l.Entry == nil {
		if err := j.checkListedDate(ctx, l); err != nil || !j.picker.mayHold(l.Match) {
			return err
		}
	}
	topic := j.topic(l.Match.Topic)
	if l.Entry == nil && topic.Err == nil && topic.DamagedPage == nil && (!j.Erased.IsEmpty() || j.picker.isBounded()) {
		// The entries of other times were not read, and those of erased outputs have other paths.
		entry, err := topic.Journal.Catalog.EntryOrErased(ctx, l.Path)
		if err := topic.unlessDamagedPage(err); err != nil {
			return err
		}
		if entry != nil && !entry.Removed && !topic.Journal.IsLanding(l.Path) {
			return nil
		}
		l.IsBack = entry != nil && entry.Erased
	}
	topic.add(l)
	return j.relieve()
}

// relieve counts one more file in memory.
func (j *join) relieve() error {
	j.held++
	if j.held < maxHeld {
		return nil
	}
	j.held = 0
	err := j.others.Spill()
	for _, topic := range j.byName {
		err = cmp.Or(err, topic.files.Spill())
	}
	return err
}
