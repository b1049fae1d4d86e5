//! The URL paths of Kubernetes objects, and the parameters of lists.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};

use crate::model::{Kind, Workload};

/// The objects of one of Kubernetes' own kinds, in one namespace or in all.
pub(super) fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> String {
    K::url_path(&(), namespace)
}

/// One object of one of Kubernetes' own kinds.
pub(super) fn of_object<K: Resource<DynamicType = ()>>(namespace: Option<&str>, name: &str) -> String {
    format!("{}/{name}", of::<K>(namespace))
}

/// The CRD of this name, such as `rollouts.argoproj.io`.
pub(super) fn of_definition(name: &str) -> String {
    of_object::<CustomResourceDefinition>(None, name)
}

/// The objects of any kind, in one namespace or in all.
pub(super) fn of_resource(group: &str, version: &str, plural: &str, namespace: Option<&str>) -> String {
    let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, ""), plural);
    DynamicObject::url_path(&resource, namespace)
}

pub(super) fn of_kind(kind: &Kind, namespace: Option<&str>) -> String {
    of_resource(&kind.group, &kind.version, &kind.plural, namespace)
}

pub(super) fn location(workload: &Workload) -> String {
    format!(
        "{}/{}",
        of_kind(&workload.kind, Some(&workload.namespace)),
        workload.id.name
    )
}

/// A list in pages of this many objects. The larger the objects are, the smaller a page must be.
pub(super) fn pages(size: u32) -> ListParams {
    ListParams::default().limit(size)
}

/// A list of the objects of one name. That lets a role which may read only this name look in every namespace.
pub(super) fn named(name: &str) -> ListParams {
    pages(10).fields(&format!("metadata.name={name}"))
}

/// A list of the pods that have not ended.
pub(super) fn live_pods(page_size: u32) -> ListParams {
    pages(page_size).fields("status.phase!=Succeeded,status.phase!=Failed")
}
