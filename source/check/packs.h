// `each`, `expand` and `countof`, on types and on values.
#pragma once

#include "check/names.h"

namespace ombre::check {

Meaning resolve_each(Checker& c, const syntax::KeywordExpr& source);
Meaning resolve_expand(Checker& c, const syntax::KeywordExpr& source);
Expr* check_count(Checker& c, const syntax::KeywordExpr& source);

/// Replaces each argument that is a pack of known length by its elements. What must run first is added to `setup`.
Exprs spread_packs(Checker& c, const Exprs& arguments, Exprs& setup);

}  // namespace ombre::check
