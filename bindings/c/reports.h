// The reports of pipelines.

#ifndef GRAPHIR_BINDINGS_C_REPORTS_H_
#define GRAPHIR_BINDINGS_C_REPORTS_H_

#include "graphir/c_api.h"
#include "graphir/pass/report.h"

namespace graphir::c {

graphir_report NewReport(Report report);

}  // namespace graphir::c

#endif  // GRAPHIR_BINDINGS_C_REPORTS_H_
