// The Python module. torch's headers are slow to compile, so this is the only translation unit.
#include <pybind11/chrono.h>

#include "backend.hpp"

namespace py = pybind11;

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module)
{
    using plait::Backend;
    using WithoutGil = py::call_guard<py::gil_scoped_release>;

    py::module_::import("torch.distributed");
    py::class_<Backend, c10::intrusive_ptr<Backend>, c10d::Backend>(module, "Backend")
        .def_property_readonly("is_open", &Backend::is_open)
        .def_property_readonly("options", &Backend::getBackendOptions)
        .def("subgroup", &Backend::subgroup, WithoutGil())
        // torch calls it on the ranks that a new group leaves out, which have nothing to do here.
        .def("perform_nocolor_split", [](const Backend &, const py::object &) {});
    module.def(
        "join",
        [](const c10::intrusive_ptr<c10d::Store> &store, int rank, int size,
           plait::Milliseconds timeout) {
            return c10::make_intrusive<Backend>(plait::Group::join(*store, rank, size, timeout),
                                                timeout);
        },
        WithoutGil());
    module.def("leave_all", plait::Job::leave_all, WithoutGil());
}
