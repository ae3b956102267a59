package trace

// Skip counts the rows or jobs that were left out for one reason.
type Skip struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
	Lines  []int  `json:"lines"` // Those of the first few.
}

// Skips gathers what is left out, by reason. The zero value is empty.
type Skips struct {
	List   []Skip // In the order in which the reasons came up.
	places map[string]int
}

const linesKept = 5

// Add counts one line.
func (s *Skips) Add(line int, reason string) {
	at, seen := s.places[reason]
	if !seen {
		if s.places == nil {
			s.places = map[string]int{}
		}
		at, s.places[reason], s.List = len(s.List), len(s.List), append(s.List, Skip{Reason: reason})
	}
	skip := &s.List[at]
	if skip.Count++; skip.Count <= linesKept {
		skip.Lines = append(skip.Lines, line)
	}
}
