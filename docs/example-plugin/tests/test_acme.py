from toolgraft.testing import format_tests

TestAcme = format_tests("acme")
