// The client library against a real broker. One program, because GoogleTest is slow to compile.

#include "connecting.h"
#include "consuming.h"
#include "failing.h"
#include "ordering.h"
#include "publishing.h"
