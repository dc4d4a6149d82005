"""People for any model: made to fit a population's margins, kept in a table, and turned into agents."""

from llmabm.population.backstories import add_backstories
from llmabm.population.people import Person, load_people, make_agents
from llmabm.population.synthesis import Population, synthesise

__all__ = ["Person", "Population", "add_backstories", "load_people", "make_agents", "synthesise"]
