examples = { printf "\# Examples\n\n"; while read -r title; do echo "- $$title: \`$$(./slug "$$title")\`"; done < titles.txt; }

.PHONY: docs test

docs:
	@$(examples) > EXAMPLES.md

test:
	test "$$(./slug Hello World)" = hello-world
	@$(examples) | diff -u EXAMPLES.md -
