package tree

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// This file tells outputs from other files by their paths, also without the settings that wrote them.

// looseLayout is that of a file which no known template makes.
const looseLayout = -1

// located is a file with what its path tells. It is sorted on disk, and then becomes a [File].
type located struct {
	Path  target.Path
	Kind  Kind
	Match route.Match
	// Layout is the position of its template among those of its topic.
	Layout int
	// Folder names those of a participant. It stands in for IDs that are excluded, and orders the files.
	Folder Participant
	// Series is the same for all files that may hold the same user's rows.
	Series string
	// Rank is set while it is sorted by one.
	Rank  int64
	Size  int64
	Entry *catalog.Entry
	// IsMissing says that the listing lacks it, and IsBack that an erasure had removed it.
	IsMissing, IsBack bool
}

// layout is a template that may have made some of a topic's paths.
type layout struct {
	template *route.Template
	matcher  func() *route.Matcher
	// shapes are the recorded ones that have it.
	shapes []string
}

// recogniser may be used concurrently once the survey is made.
type recogniser struct {
	tree       Tree
	standard   *route.Template
	fileNames  func() *route.Matcher // of the standard template
	encodings  map[string]Encoding
	extensions []string
	// topics are those that are known by name, the longest first.
	topics []string

	mutex   sync.Mutex
	layouts map[string][]layout // by topic, or blank for any other
}

func newRecogniser(t Tree) *recogniser {
	r := &recogniser{tree: t, encodings: map[string]Encoding{}, layouts: map[string][]layout{}}
	r.standard, _ = route.New(route.Options{}) // the default is valid
	r.fileNames = sync.OnceValue(func() *route.Matcher { return r.standard.NewMatcher("", r.extensions) })
	for _, format := range slices.Concat(Formats(), t.Formats) {
		for _, compression := range slices.Concat(Compressions(), t.Compressions) {
			encoding := Encoding{format, compression}
			if _, known := r.encodings[encoding.Extension()]; !known {
				r.extensions = append(r.extensions, encoding.Extension())
			}
			r.encodings[encoding.Extension()] = encoding
		}
	}
	return r
}

// longestFirst is the order in which to try topics: under ${userId}_${topic}, a file of "phone_light" also fits "light".
func longestFirst(topics []string) []string {
	slices.SortFunc(topics, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(topics)
}

func (r *recogniser) expect(topics []string) {
	r.topics = longestFirst(slices.Concat(topics, r.tree.Topics))
}

// record gives a topic the templates of its shapes, then that of the settings, and then the default one.
func (r *recogniser) record(topic string, shapes []recordedShape) []layout {
	var layouts []layout
	add := func(template *route.Template) *layout {
		i := slices.IndexFunc(layouts, func(l layout) bool { return reflect.DeepEqual(l.template.Describe(), template.Describe()) })
		if i < 0 {
			matcher := sync.OnceValue(func() *route.Matcher { return template.NewMatcher(topic, r.extensions) })
			i, layouts = len(layouts), append(layouts, layout{template: template, matcher: matcher})
		}
		return &layouts[i]
	}
	given := r.tree.Template(topic)
	for _, shape := range shapes {
		// It was compiled before it was stored. Should it fail now, the entries still name its files.
		if template, err := given.Restore(shape.Template, ""); err == nil {
			l := add(template)
			l.shapes = append(l.shapes, shape.id)
		}
	}
	add(given)
	add(r.standard)
	r.layouts[topic] = layouts
	return layouts
}

// Templates gives those that a topic's records may have been filed by, beginning with the one that a run used last.
func (s *Survey) Templates(topic string) (templates []*route.Template) {
	for _, l := range s.recogniser.layoutsOf(topic) {
		templates = append(templates, l.template)
	}
	return templates
}

func (r *recogniser) layoutsOf(topic string) []layout {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if layouts := r.layouts[topic]; layouts != nil {
		return layouts
	}
	return r.record(topic, nil)
}

// folderOf gives the deepest folder that holds all of a selection.
func (r *recogniser) folderOf(selection Selection) string {
	topics := selection.Topics
	if len(topics) == 0 {
		topics = append(slices.Clone(r.topics), "")
	}
	var folders []string
	for _, topic := range topics {
		for i, l := range r.layoutsOf(topic) {
			if i == 0 || l.template != r.standard || r.tree.TemplateIsGuess {
				folders = append(folders, l.matcher().Folder(only(selection.Projects), only(selection.Users)))
			}
		}
	}
	common := folders[0]
	for _, folder := range folders {
		for !strings.HasPrefix(folder, common) {
			common, _ = path.Split(strings.TrimSuffix(common, "/"))
		}
	}
	return common
}

// locateEntry goes by the shape that wrote an output, or else by the templates of its topic.
func (r *recogniser) locateEntry(topic string, entry *catalog.Entry) *located {
	l := r.fit(entry.Path, topic, entry.Shape)
	if l == nil {
		l = r.loosely(entry.Path, topic)
	}
	l.Entry, l.Size = entry, entry.Size
	if entry.Timed && (l.Match.Timeless || !holdsTimes(l.Match.Span, entry.Times)) { // the path was misread
		l.Match.Span, l.Match.Timeless = route.Always(), false
	}
	return l
}

// locate takes the topics whose schema files are beside a file that has no entry.
func (r *recogniser) locate(at target.Path, beside []string) *located {
	extension := r.extensionIn(path.Base(at.Name))
	stray := &located{Path: at, Layout: looseLayout}
	if extension == "" && r.extensionIn(at.Name) == "" {
		return stray
	}
	hasFolder := func(topic string) bool { return strings.Contains("/"+at.Name, "/"+topic+"/") }
	if !strings.HasSuffix(at.Name, extension) {
		hasFolder, extension = func(string) bool { return false }, ""
	}
	// A schema file or a topic's name counts for more than a template that fits any topic.
	for _, topics := range [][]string{beside, r.topics, {""}} {
		for _, topic := range topics {
			if l := r.fit(at, topic, ""); l != nil {
				return l
			}
		}
		if i := slices.IndexFunc(topics, hasFolder); i >= 0 && (len(beside) > 0 || r.fit(at, "", "") == nil) {
			return r.loosely(at, topics[i])
		}
	}
	if len(beside) == 1 && extension != "" {
		return r.loosely(at, beside[0])
	}
	stray.Match.Extension = extension
	return stray
}

// fit gives the likeliest reading of a path by a topic's templates, or nil.
func (r *recogniser) fit(at target.Path, topic, shape string) (best *located) {
	if !strings.Contains(at.Name, topic) {
		return nil
	}
	layouts := r.layoutsOf(topic)
	written := slices.IndexFunc(layouts, func(l layout) bool { return slices.Contains(l.shapes, shape) })
	for i, l := range layouts {
		if written >= 0 && i != written {
			continue
		}
		match, fits := l.matcher().Match(at.Name)
		switch {
		case !fits:
			continue
		case best == nil || isLikelier(match, best.Match):
			best = &located{Path: at, Kind: OutputFile, Match: match, Layout: i}
		case r.tree.TemplateIsGuess && layouts[best.Layout].shapes == nil && idsOf(match) != idsOf(best.Match):
			best.Match.ProjectID, best.Match.UserID = "", "" // only the rows can tell
		}
		if best.Match.Attempt == 0 && !hasLongYear(best.Match) && !r.tree.TemplateIsGuess {
			break
		}
	}
	if best == nil {
		return nil
	}
	if topic == "" { // whose own templates come first
		return r.fit(at, best.Match.Topic, "")
	}
	best.Folder = idsOf(best.Match)
	if !slices.ContainsFunc(layouts, func(l layout) bool { return l.shapes != nil && !l.matcher().ShowsUser() }) {
		best.Series = best.Match.UserID
	}
	return best
}

func idsOf(match route.Match) Participant {
	return Participant{Project: idInPath(match.ProjectID), User: idInPath(match.UserID)}
}

// isLikelier decides between two templates that make one path. An hourly file also fits a daily template,
// as attempt 1200, and a daily file a monthly one, in the year 202403.
func isLikelier(a, b route.Match) bool {
	if hasLongYear(a) != hasLongYear(b) {
		return hasLongYear(b)
	}
	return a.Attempt < b.Attempt
}

func hasLongYear(match route.Match) bool { return match.Span.From.Year() > 9999 }

// loosely reads a path of an unknown template as RADAR's are laid out: [[PROJECT/]USER/]TOPIC/.../FILE. Rows that have IDs overrule it.
func (r *recogniser) loosely(at target.Path, topic string) *located {
	l := &located{Path: at, Kind: OutputFile, Layout: looseLayout, Match: route.Match{Topic: topic, Span: route.Always()}}
	if match, fits := r.fileNames().Match("project/user/topic/" + path.Base(at.Name)); fits {
		l.Match.Span, l.Match.Timeless, l.Match.Attempt = match.Span, match.Timeless, match.Attempt
	}
	l.Match.Extension = r.extensionIn(at.Name)
	folders := strings.Split(path.Dir(at.Name), "/")
	switch slices.Index(folders, topic) {
	case 1:
		l.Folder = idsOf(route.Match{UserID: folders[0]})
	case 2:
		l.Folder = idsOf(route.Match{ProjectID: folders[0], UserID: folders[1]})
	}
	if i := slices.Index(folders, topic); i > 0 {
		l.Series = folders[i-1]
	}
	return l
}

// extensionIn gives the last known extension in a name, since a template may put text after it.
func (r *recogniser) extensionIn(name string) (found string) {
	last := 0
	for _, extension := range r.extensions {
		at := strings.LastIndex(name, extension)
		if at > last || at == last && len(extension) > len(found) && at > 0 {
			found, last = extension, at
		}
	}
	return found
}
