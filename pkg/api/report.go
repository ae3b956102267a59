package api

// Charge is what a job's usage is put down to.
type Charge struct {
	Account   string `json:"account"`
	User      string `json:"user"`
	QOS       string `json:"qos"`
	Partition string `json:"partition"`
}

// Consumption is what some jobs held in a period, less the time that they were suspended.
type Consumption struct {
	Charge
	// Seconds is each resource's amount times the seconds that it was held.
	Seconds map[ResourceName]float64 `json:"seconds"`
}

// Utilization is what became of one resource in a period. Each figure but Amount is
// an amount times seconds, and Total is the sum of the five that follow it.
type Utilization struct {
	Resource ResourceName `json:"resource"`
	Amount   Amount       `json:"amount"` // What the cluster had at the period's end.

	Total       float64 `json:"total"`
	Allocated   float64 `json:"allocated"`
	Down        float64 `json:"down"`
	Maintenance float64 `json:"maintenance"`
	// Planned was unused in an hour in which eligible jobs waited for as much.
	Planned float64 `json:"planned"`
	Idle    float64 `json:"idle"`

	// Overcommitted is what eligible jobs waited for beyond Planned.
	Overcommitted float64 `json:"overcommitted"`
}
