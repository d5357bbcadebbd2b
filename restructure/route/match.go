package route

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Match is what the path of an output file says about its records.
type Match struct {
	// ProjectID and UserID are as [CleanIDs] gives them, or blank if only the records can tell.
	ProjectID, UserID string
	Topic             string
	// Span holds the time of each record, unless the file is for those that are Timeless.
	Span     Span
	Timeless bool
	// Stem is the path without its attempt and extension.
	Stem      string
	Attempt   int
	Extension string
}

// Matcher recognises the paths that a template makes. It is safe for concurrent use.
type Matcher struct {
	template *Template
	topic    string
	// asciiPath stands in for anyPath where it can, since the letters of all scripts are slow to compile.
	asciiPath *regexp.Regexp
	anyPath   func() *regexp.Regexp
	captures  []capture // one for each group of either
	// parameters has the names of the groups that are surely one parameter's value.
	parameters map[int]string
}

// capture takes what one group of the expression matched.
type capture func(text string, match *Match, date dateFields)

// NewMatcher prepares for the files of a topic, or of any if that is blank.
// The extensions take the place of the template's own.
func (t *Template) NewMatcher(topic string, extensions []string) *Matcher {
	m := &Matcher{template: t, topic: topic, parameters: map[int]string{}}
	var quoted []string
	for _, extension := range extensions {
		quoted = append(quoted, regexp.QuoteMeta(extension))
	}
	var expression strings.Builder
	for i := range t.parts {
		expression.WriteString(m.expression(i, strings.Join(quoted, "|")))
	}
	// Bytes that are no UTF-8 match as U+FFFD, but cannot stand in an expression.
	whole := "^" + strings.ToValidUTF8(expression.String(), "\uFFFD") + "$"
	m.asciiPath = regexp.MustCompile(strings.ReplaceAll(whole, cleanValue, cleanASCIIValue))
	m.anyPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(whole) })
	return m
}

func (m *Matcher) expressionFor(path string) *regexp.Regexp {
	if isASCII(path) {
		return m.asciiPath
	}
	return m.anyPath()
}

// expression matches one part of the template.
func (m *Matcher) expression(index int, extensions string) string {
	switch part := m.template.parts[index]; {
	case part.name == "attempt":
		return m.group(attemptSuffix, func(text string, match *Match, _ dateFields) { match.Attempt = parseAttempt(text) })
	case part.name == "extension":
		return m.group(extensions, func(text string, match *Match, _ dateFields) { match.Extension = text })
	case part.Parameter == nil:
		return regexp.QuoteMeta(part.literal)
	case part.pattern != nil:
		return m.timeExpression(index)
	case part.name == "topic" && m.topic != "":
		return regexp.QuoteMeta(m.topic)
	case part.name == "topic":
		return m.group(`[^/]+`, func(text string, match *Match, _ dateFields) { match.Topic = text })
	}
	return m.valueExpression(index)
}

func (m *Matcher) group(expression string, take capture) string {
	m.captures = append(m.captures, take)
	return "(" + expression + ")"
}

func (m *Matcher) valueExpression(index int) string {
	part, certain := m.template.parts[index], m.standsAlone(index)
	if certain {
		m.parameters[len(m.captures)+1] = part.name
	}
	return m.group(cleanValue+"|"+regexp.QuoteMeta(part.Missing), func(text string, match *Match, _ dateFields) {
		// A record that lacks the field in its key may have the ID elsewhere.
		name, inKey := strings.CutPrefix(part.name, "key:")
		switch {
		case !certain || inKey && text == part.Missing:
		case name == "projectId":
			match.ProjectID = text
		case name == "userId":
			match.UserID = text
		}
	})
}

// standsAlone reports whether a path shows where a part starts and ends. IDs may hold
// "_" and "-", so that ${projectId}_${userId} can be split in several ways.
func (m *Matcher) standsAlone(index int) bool {
	for _, step := range []int{-1, 1} {
		touching := true
		for i := index + step; 0 <= i && i < len(m.template.parts); i += step {
			part := m.template.parts[i]
			fixed := part.name == "" || part.name == "extension" || part.name == "topic" && m.topic != ""
			if strings.Contains(part.literal, "/") {
				break
			}
			if !fixed && (touching || part.pattern == nil && part.name != "attempt") {
				return false
			}
			touching = touching && part.name == "" && part.literal == ""
		}
	}
	return true
}

// Match tells whether the template makes a path, and from what.
func (m *Matcher) Match(path string) (Match, bool) {
	groups := m.expressionFor(path).FindStringSubmatchIndex(path)
	if groups == nil || strings.HasPrefix(path, ".") {
		return Match{}, false
	}
	match, stemEnd := Match{Topic: m.topic}, 0
	date := dateFields{}
	for i, take := range m.captures {
		start, end := groups[2*i+2], groups[2*i+3]
		if start < 0 {
			continue
		}
		attempt, extension := match.Attempt, match.Extension
		take(path[start:end], &match, date)
		if match.Attempt != attempt || match.Extension != extension {
			match.Stem, stemEnd = match.Stem+path[stemEnd:start], end
		}
	}
	match.Stem += path[stemEnd:]
	span, valid := date.span()
	match.Span = span
	return match, valid
}

// Values gives what a path has for each parameter, but for the topic and the time.
func (m *Matcher) Values(path string) map[string]string {
	values := map[string]string{}
	for group, text := range m.expressionFor(path).FindStringSubmatch(path) {
		if name, isKnown := m.parameters[group]; isKnown {
			values[name] = text
		}
	}
	return values
}

// Folder gives the deepest folder, with its slash, that holds all files of a project and a user.
// A blank ID stands for any.
func (m *Matcher) Folder(projectID, userID string) string {
	known := map[string]string{"topic": m.topic, "projectId": projectID, "userId": userID}
	var prefix strings.Builder
	for _, part := range m.template.parts {
		value := known[part.name]
		if part.name != "" && (value == "" || !part.uncleaned && len(CleanIDs(value)) > 1) {
			break
		}
		if value != "" && !part.uncleaned {
			value = cmp.Or(CurrentRules.clean(value), part.Missing)
		}
		prefix.WriteString(part.literal + value)
	}
	folders := strings.Split(prefix.String(), "/")
	for i := range folders {
		folders[i] = shorten(folders[i], maxName)
	}
	return strings.Join(slices.Replace(folders, len(folders)-1, len(folders), ""), "/")
}

// ShowsUser tells that each path says whose rows its file has.
func (m *Matcher) ShowsUser() bool {
	i := slices.IndexFunc(m.template.parts, func(p part) bool { return p.name == "userId" || p.name == "key:userId" })
	return i >= 0 && m.standsAlone(i)
}
