package step

// Only returns the graph of the tasks that keep accepts. They stay in their order, also where it led through a task that is left out.
func (g *Graph) Only(keep func(Task) bool) *Graph {
	kept := make([]bool, len(g.tasks))
	for i, task := range g.tasks {
		kept[i] = keep(task)
	}
	only := &Graph{index: map[Key]int{}}
	for i, task := range g.tasks {
		if kept[i] {
			task.Needs = g.keptNeeds(task, kept, map[Key]bool{})
			only.index[task.Key], only.tasks = len(only.tasks), append(only.tasks, task)
		}
	}
	return only
}

func (g *Graph) keptNeeds(task Task, kept []bool, seen map[Key]bool) (needs []Key) {
	for _, need := range task.Needs {
		switch i := g.index[need]; {
		case seen[need]:
		case kept[i]:
			seen[need], needs = true, append(needs, need)
		default:
			seen[need] = true
			needs = append(needs, g.keptNeeds(g.tasks[i], kept, seen)...)
		}
	}
	return needs
}
