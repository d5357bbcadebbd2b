package participants_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/participants"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

func read(t *testing.T, text string) (participants.List, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "people.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return participants.Read(path)
}

func TestAListIsReadAsASpreadsheetSavesIt(t *testing.T) {
	want := participants.List{Users: []string{"007", "b"}, Pseudonyms: map[string]string{"007": "A1", "b": "A2"}, Periods: map[string]tree.Period{}}
	for _, text := range []string{
		"user,pseudonym\n007,A1\nb,A2",
		"\uFEFFUser;PSEUDONYM;\r\n007;A1;\r\n;;\r\n\r\n b ; A2;\r\n007;A1\r\n",
		"sep=;\n\"Note, if any\";Pseudonym;\"user\"\n\"a;b\";A1;007\n1,5;A2;b\n",
		"Study A, enrolled\nExported by \"the portal\"\n\nuser,pseudonym\n007,A1\nb,A2",
		"```csv\nuser,pseudonym\n007,A1\nb,A2\n```\n\n",
		"user,pseudonym\n\u200e007\u200b,A1\n\uFEFFb,A2",
		"user\tpseudonym\r007\tA1\rb\tA2\r",
	} {
		got, err := read(t, text)
		got.Unknown = nil
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
	got, err := read(t, "\xff\xfeu\x00s\x00e\x00r\x00\n\x00a\x00")
	if err != nil || !reflect.DeepEqual(got.Users, []string{"a"}) {
		t.Errorf("UTF-16 gives %v, %v", got, err)
	}
}

func TestAListThatMightExposeOrMixUpPeopleIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"a\nb\n":                                  `no column "user"`,
		"user\n":                                  "lists no user",
		"user\na,A1\n":                            "line 2 has more cells",
		"user,user\na,b\n":                        "two columns",
		"user,pseudonym\na,A1\nb,a1\n":            `line 3: the pseudonym "a1" is repeated from line 2`,
		"user,pseudonym\na,A1\na,A2\n":            "another pseudonym",
		"user,pseudonym\na,A1\nb\n":               "line 3: the user \"b\" has no pseudonym",
		"user,pseudonym\n,A1\n":                   "the user is blank",
		"user,pseudonym\na,../A\n":                "cannot name a folder",
		"user,pseudonym\na,b\nb,c\n":              "is the real ID",
		"user,timezone\na,Mars\n":                 `line 2: "Mars" is not the name of a zone`,
		"user,timezone\na,Local\n":                "not the name of a zone",
		"user,to\na,01/02/2024\n":                 `line 2: "01/02/2024" may have the day or the month first`,
		"user,to\na,13/1/24\nb,1/13/24\nc,1/2/24": "line 4",
		"user,to\na,2024-02-30\n":                 "is not a date",
		"user,to\na,ongoing\n":                    "is not a date",
		"user,from,to\na,2024-03-01,2024-03-01\n": "is not after from",
		"user,to\na,2024-03-01\na,\n":             "another zone or period",
		"user,to,To\na,,2024-03-01\n":             "two columns",
		"```\nuser\na\n```\nb\n":                  "line 5 comes after the code fence",
		"user\na\x00\n":                           "control character",
		"user\nJos\xe9\n":                         "not UTF-8",
	} {
		_, err := read(t, text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "people.csv") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestDatesAreReadAsASpreadsheetSavesThem(t *testing.T) {
	for want, cells := range map[string][]string{
		"2024-03-13": {
			"2024-03-13", "2024/3/13", "20240313", "13.03.2024", "13.3.24", "13/03/2024", "3/13/24", "13-03-2024", "13-Mar-24", "13 march 2024",
			"Wednesday, March 13, 2024", "45364", "2024-03-13 00:00:00", "3/13/2024 0:00", "3/13/2024 12:00:00\u202fAM",
		},
		"2024-02-01":                {"01.02.2024"},
		"2024-03-03":                {"3/3/2024"},
		"2024-03-13T18:00:00":       {"2024-03-13T18:00", "3/13/2024 6:00 pm", "45364,75"},
		"2024-03-13T00:00:00+01:00": {"2024-03-13T00:00:00+01:00", "2024-03-13 00:00:00.000+0100"},
		"2024-03-13T00:00:00Z":      {"2024-03-13T00:00:00Z", "2024-03-13 00:00:00 UTC"},
	} {
		for _, cell := range cells {
			got, err := read(t, "user;to\na;"+cell)
			if err != nil || got.Periods["a"].To != want {
				t.Errorf("%q gives %v, %v; want %s", cell, got.Periods, err, want)
			}
		}
	}
}

func TestOneDateSettlesTheOrderOfTheOthers(t *testing.T) {
	for other, want := range map[string]string{"25/12/2024": "2024-02-01", "12/25/2024": "2024-01-02"} {
		got, err := read(t, "User,Time zone,From,To\na,Asia/Tokyo,01/02/2024,\nb,,,"+other+"\nc")
		if a := got.Periods["a"]; err != nil || a.From != want || a.Zone.String() != "Asia/Tokyo" || len(got.Periods) != 2 {
			t.Errorf("beside %s: %v, %v", other, got.Periods, err)
		}
	}
}
