//go:build unix

package acceptance

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheOperationsPageExplainsEachWarningErrorAndMetric(t *testing.T) {
	module := os.DirFS("../..")
	page, err := fs.ReadFile(module, "docs/operations.md")
	must(t, err)
	// The page gives a message up to its first colon or semicolon.
	named := regexp.MustCompile(`[lL]og\.(?:Warn|Error)\("([^":;]+)|"radar_output_(\w+)"`)
	found := 0
	must(t, fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (name == "examples" || name == "bench" || name != "." && name[0] == '.') {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		code, err := fs.ReadFile(module, name)
		for _, match := range named.FindAllStringSubmatch(string(code), -1) {
			if found++; !strings.Contains(string(page), "`"+match[1]+match[2]) {
				t.Errorf("%s has %q, which docs/operations.md lacks", name, match[1]+match[2])
			}
		}
		return err
	}))
	equal(t, "messages were found", found > 20, true)
}
