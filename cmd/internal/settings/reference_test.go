package settings

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

func readRoot(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../..", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// leaves maps every setting to its value as text. Any topic is called NAME.
func leaves(all map[string]string, key string, value reflect.Value) map[string]string {
	switch {
	case key == "topics":
		leaves(all, "topics.NAME", reflect.ValueOf(TopicOverrides{PathProperties: &Template{}}))
	case reflect.Indirect(value).Kind() == reflect.Struct:
		names, fields := fieldsOf(reflect.Indirect(value))
		for i, name := range names {
			leaves(all, join(key, name), fields[i])
		}
	case !reflect.Indirect(value).IsValid():
		all[key] = ""
	default:
		all[key] = strings.Trim(fmt.Sprint(reflect.Indirect(value)), "[]")
	}
	return all
}

func quoted(cell string) (words []string) {
	for _, match := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
		if strings.HasPrefix(match[1], "SIDE.") {
			words = append(words, "source"+match[1][4:], "target"+match[1][4:])
		} else {
			words = append(words, match[1])
		}
	}
	return words
}

// reference reads docs/settings.md: the cells of each setting's row, and the keys that are there only for the original.
func reference(t *testing.T) (rows map[string][]string, inherited []string) {
	rows = map[string][]string{}
	var table string
	for line := range strings.Lines(readRoot(t, "docs/settings.md")) {
		switch cells := strings.Split(line, "|"); {
		case cells[0] != "" || strings.HasPrefix(line, "|--"):
		case !strings.Contains(cells[1], "`"):
			table = strings.TrimSpace(cells[1])
		case table == "Key":
			inherited = append(inherited, quoted(cells[1])...)
		case table == "Setting":
			for _, key := range quoted(cells[1]) {
				rows[key] = cells[2:]
			}
		}
	}
	return rows, inherited
}

func within(key string, blocks []string) bool {
	return slices.ContainsFunc(blocks, func(block string) bool { return strings.HasPrefix(key+".", block+".") })
}

func TestTheReferenceHasEverySettingWithItsDefault(t *testing.T) {
	rows, inherited := reference(t)
	for key, value := range leaves(map[string]string{}, "", reflect.ValueOf(mustLoad(t, "", nil, Flags{}))) {
		row, ok := rows[key]
		delete(rows, key)
		switch {
		case !ok && !within(key, inherited):
			t.Errorf("docs/settings.md lacks %s", key)
		case !ok:
		case strings.Contains(row[0], "`") && quoted(row[0])[0] != value, row[0] == " " && value != "" && value != "map":
			t.Errorf("%s is %q by default, not %s", key, value, row[0])
		}
	}
	if len(rows) > 0 {
		t.Errorf("docs/settings.md has settings that the code lacks: %v", slices.Collect(maps.Keys(rows)))
	}
}

func TestTheReferenceHasEveryVariableFlagAndProperty(t *testing.T) {
	rows, _ := reference(t)
	page := readRoot(t, "docs/settings.md")
	for _, name := range slices.Concat(pathProperties, slices.Collect(maps.Values(portalVariables))) {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("docs/settings.md lacks %s", name)
		}
	}
	flags := Flags{"nameservice": {"a"}, "no-restructure": {"true"}}
	for name := range flagKeys {
		flags[name] = []string{"1"}
	}
	fromVariables, fromFlags := defaults(), defaults()
	fromVariables.applyEnvironment(Input{Getenv: func(name string) string { return name }})
	if err := fromFlags.applyFlags(Input{Flags: flags}); err != nil {
		t.Fatal(err)
	}
	delete(fromFlags.origins, "source.type")
	for _, s := range []*Settings{fromVariables, fromFlags} {
		for key, origin := range s.origins {
			name := regexp.MustCompile("^(SOURCE|TARGET)").ReplaceAllString(origin.where, "SIDE")
			if row := rows[key]; row == nil || !slices.Contains(quoted(row[1]), name) {
				t.Errorf("docs/settings.md does not say that %s sets %s", name, key)
			}
		}
	}
}

func TestTheShippedFileLeavesEveryDefaultInForce(t *testing.T) {
	shipped := readRoot(t, defaultFile)
	// Some defaults depend on the source, and the unused blocks must be right as well.
	for _, flags := range []Flags{{}, {"nameservice": {"127.0.0.1"}}} {
		got, want := mustLoad(t, shipped, nil, flags), mustLoad(t, "", nil, flags)
		equal(t, leaves(map[string]string{}, "", reflect.ValueOf(got)), leaves(map[string]string{}, "", reflect.ValueOf(want)))
		equal(t, len(got.Topics), 0)
	}
}

func TestTheShippedFileShowsEverySetting(t *testing.T) {
	rows, _ := reference(t)
	text := strings.NewReplacer("\n#  questionnaire_response", "\n  NAME", "\n#  ", "\n  ").Replace(readRoot(t, defaultFile))
	mustLoad(t, text, nil, Flags{})
	var root any
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		t.Fatal(err)
	}
	keys := slices.Collect(maps.Keys(rows))
	for _, property := range pathProperties {
		keys = append(keys, "paths.path.properties."+property)
	}
	for _, key := range keys {
		value, found := root, false
		for name := range strings.SplitSeq(key, ".") {
			block, _ := value.(map[string]any)
			value, found = block[name]
		}
		if !found {
			t.Errorf("restructure.yml lacks %s", key)
		}
	}
}

func TestTheDefaultTemplateIsTheRouters(t *testing.T) {
	ours, err := route.New(route.Options{Format: defaultPathFormat})
	if err != nil {
		t.Fatal(err)
	}
	theirs, err := route.New(route.Options{})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, ours.String(), theirs.String())
}
