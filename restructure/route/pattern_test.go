package route

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// The expected texts are those of Java 17's DateTimeFormatter, for Locale.US in UTC.
func TestPatternsPrintAsInJava(t *testing.T) {
	// A plain time, two at the turn of a year, and the years 5, 12345 and 45 BC.
	times := [...]int64{1580216829045, 1577577600000, 1609592399999, -61985005200000, 327416976550000, -63549320400000}
	for text, wants := range map[string][len(times)]string{
		"yyyyMMdd_HH'00'":              {"20200128_1300", "20191229_0000", "20210102_1200", "00051009_2300", "+123450607_0800", "00450315_1100"},
		"y yy yyy yyyyy":               {"2020 20 2020 02020", "2019 19 2019 02019", "2021 21 2021 02021", "5 05 005 00005", "12345 45 12345 12345", "45 45 045 00045"},
		"u uu uuuu":                    {"2020 20 2020", "2019 19 2019", "2021 21 2021", "5 05 0005", "12345 45 +12345", "-44 44 -0044"},
		"YYYY-ww Y YY w":               {"2020-05 2020 20 5", "2020-01 2020 20 1", "2021-01 2021 21 1", "0005-42 5 05 42", "+12345-23 12345 45 23", "-0044-11 -44 44 11"},
		"YYYYmmDD":                     {"20200728", "202000363", "20215902", "000500282", "+1234509158", "-00440075"},
		"D DDD d":                      {"28 028 28", "363 363 29", "2 002 2", "282 282 9", "158 158 7", "75 075 15"},
		"M MMM MMMM L LL LLL LLLL":     {"1 Jan January 1 01 Jan January", "12 Dec December 12 12 Dec December", "1 Jan January 1 01 Jan January", "10 Oct October 10 10 Oct October", "6 Jun June 6 06 Jun June", "3 Mar March 3 03 Mar March"},
		"Q QQ QQQ":                     {"1 01 Q1", "4 04 Q4", "1 01 Q1", "4 04 Q4", "2 02 Q2", "1 01 Q1"},
		"E EEE EEEE":                   {"Tue Tue Tuesday", "Sun Sun Sunday", "Sat Sat Saturday", "Sun Sun Sunday", "Thu Thu Thursday", "Thu Thu Thursday"},
		"H k kk K KK h hh a":           {"13 13 13 1 01 1 01 PM", "0 24 24 0 00 12 12 AM", "12 12 12 0 00 12 12 PM", "23 23 23 11 11 11 11 PM", "8 8 08 8 08 8 08 AM", "11 11 11 11 11 11 11 AM"},
		"m s ss S SS SSS":              {"7 9 09 0 04 045", "0 0 00 0 00 000", "59 59 59 9 99 999", "0 0 00 0 00 000", "9 10 10 0 00 000", "0 0 00 0 00 000"},
		"'at' H 'o''clock' '' é/'[y]'": {"at 13 o'clock ' é/[y]", "at 0 o'clock ' é/[y]", "at 12 o'clock ' é/[y]", "at 23 o'clock ' é/[y]", "at 8 o'clock ' é/[y]", "at 11 o'clock ' é/[y]"},
	} {
		p, err := parsePattern(text)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range wants {
			if got := p.format(time.UnixMilli(times[i]).UTC()); got != want {
				t.Errorf("%s of %d: got %q, want %q", text, times[i], got, want)
			}
		}
	}
}

func TestAPatternThatIsNotImplementedIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"yyyyZ": `"Z"`, "G": `"G"`, "MMMMM": `"MMMMM"`, "ddd": `"ddd"`, "yyyy[MM]": `"["`, "yyyyMMddTHH": "'quotes'", "HH'00": "not closed",
	} {
		if _, err := parsePattern(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s in it", text, err, want)
		}
	}
}

func TestMisusedLettersAreWarnedOf(t *testing.T) {
	for text, want := range map[string]int{"YYYYmmDD": 3, "YYYYMMdd": 1, "yyyyMMDD": 1, "yyyyMMdd_HHmm": 0, "YYYY-ww": 0, "yyyy-DDD": 0, "'YmD'": 0} {
		for _, options := range []Options{
			{Format: "${topic}/${time:" + text + "}/${filename}"},
			{Properties: map[string]string{"timeBinFormat": text}},
		} {
			if template, err := New(options); err != nil {
				t.Error(err)
			} else if len(template.Warnings()) != want {
				t.Errorf("%s: got %q, want %d warnings", template, template.Warnings(), want)
			}
		}
	}
}

// FuzzPattern holds what the router's cache rests on: the text is the same throughout a step.
func FuzzPattern(f *testing.F) {
	f.Add(defaultTimeBin, int64(1580216829045))
	f.Add("YYYY-ww EEEE QQQ 'o''clock' a", int64(-1))
	f.Add("uu MMM D k K h m s SS", int64(1)<<62)
	f.Fuzz(func(t *testing.T, text string, millis int64) {
		p, err := parsePattern(text)
		if err != nil {
			return
		}
		at := time.UnixMilli(millis).UTC()
		first := at.Truncate(p.step)
		last := first.Add(p.step - time.Millisecond)
		if got := p.format(at); got != p.format(first) || got != p.format(last) {
			t.Fatalf("got %q, but its step of %v runs from %q to %q", got, p.step, p.format(first), p.format(last))
		}
	})
}
